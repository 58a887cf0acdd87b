import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';

const root = join(import.meta.dirname, '../../..');
const guide = readFileSync(join(root, 'docs/guides/testing.md'), 'utf8');

it("prints the counterexample that the guide shows, from the guide's own code", async () => {
  const folder = join(root, '.cache/testing-guide');
  mkdirSync(folder, { recursive: true });
  for (const [, name, code] of guide.matchAll(/```ts\n\/\/ ([\w-]+\.ts)\n(.*?)```/gs)) {
    writeFileSync(join(folder, name), code);
  }
  const { checkAccount } = await import(join(folder, 'check-account.ts'));
  const { message } = await checkAccount().catch((error) => error);
  expect(message).toBe(/```text\n(The check failed.*?)\n```/s.exec(guide)?.[1]);
});
