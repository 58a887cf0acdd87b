import { expect, test } from 'vitest';
import { duration } from './format.js';
import { dropText, isChronic } from './verdicts.js';

const dropper = (drops: number, runs: number): any => ({
  backpressure_dropped_count: drops,
  run_count: runs,
  backpressure_drop_rate: drops / (drops + runs),
});

test.each([
  [38, 42, '38 (48%)', true],
  [1, 0, '1 (100%)', false],
  [1, 99, '1 (1%)', false],
  [1, 100, '1 (<1%)', false],
  [50, 1_000_000, '50 (<1%)', false],
  [9, 1, '9 (90%)', false],
  [10, 190, '10 (5%)', true],
  [12_345, 1, '12,345 (>99%)', true],
])('%i drops and %i runs read %s', (drops, runs, text, chronic) => {
  expect([dropText(dropper(drops, runs)), isChronic(dropper(drops, runs))]).toEqual([text, chronic]);
});

test('a duration takes the unit that suits it', () => {
  expect([0, 12.4, 999.6, 1250, 600_000, 5_400_000].map(duration).join()).toBe(
    '<1 ms,12 ms,1 s,1.3 s,10 min,1.5 h',
  );
});
