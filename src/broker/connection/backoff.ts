import type { Clock } from '../../support/clock.js';
import { jitter } from '../../support/jitter.js';

/** The wait after the nth failure in a row: `firstMs`, doubled each time up to `maxMs`, less up to a quarter. */
export function backoff(failures: number, firstMs: number, maxMs: number, clock?: Clock): number {
  const ms = Math.min(firstMs * 2 ** Math.min(failures - 1, 31), maxMs);
  return Math.ceil(jitter(ms * 0.75, ms, clock));
}

/** The wait before the broker is tried again. */
export const brokerBackoff = (failures: number, clock?: Clock): number => backoff(failures, 100, 2000, clock);
