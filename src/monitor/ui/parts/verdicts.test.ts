import { expect, test } from 'vitest';
import { duration } from './format.js';
import { dropText, isChronic, isLate } from './verdicts.js';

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

test('a debounce window does not make a listener late', () => {
  const waited = (p95: number, debounce_ms: number | null) =>
    isLate({ wait_ms: { p95 }, options: { debounce_ms } } as any);
  expect([waited(999, null), waited(1000, null), waited(5100, 5000), waited(6000, 5000)]).toEqual([
    false,
    true,
    false,
    true,
  ]);
});

test('a duration takes the unit that suits it', () => {
  expect([0, 12.4, 999.6, 1250, 600_000, 5_400_000].map(duration).join()).toBe(
    '<1 ms,12 ms,1 s,1.3 s,10 min,1.5 h',
  );
});
