/* Each line of regressions.jsonl is a generated group of processes in which the claim has found a fault. */
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { checkSystem } from './at-least-once.js';

const lines = readFileSync(new URL('regressions.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n');

it.each(lines.map((line) => JSON.parse(line)))('holds when $name', async ({ system }) => {
  await expect(checkSystem(system)).resolves.toBeUndefined();
});
