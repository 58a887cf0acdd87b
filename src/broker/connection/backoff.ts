import type { Clock } from '../../support/clock.js';

/**
 * The wait after the nth failure in a row: `firstMs`, doubled each time, up to `maxMs`. Up to a quarter is
 * taken off by chance, so that all that failed together does not return together. On virtual time nothing
 * is, so that a test can be repeated.
 */
export function backoff(failures: number, firstMs: number, maxMs: number, clock?: Clock): number {
  const ms = Math.min(firstMs * 2 ** Math.min(failures - 1, 31), maxMs);
  return Math.ceil(clock?.isSystem === false ? ms : ms * (1 - Math.random() / 4));
}

/** The wait before the broker is tried again. */
export const brokerBackoff = (failures: number, clock?: Clock): number => backoff(failures, 100, 2000, clock);
