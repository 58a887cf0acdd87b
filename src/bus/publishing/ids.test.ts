import { expect, it } from 'vitest';
import { createIds } from './ids.js';

it('never repeats an id, within a bus or between two', () => {
  const ids = [createIds(), createIds()].flatMap((nextId) => Array.from({ length: 50_000 }, nextId));
  expect(new Set(ids).size).toBe(100_000);
});
