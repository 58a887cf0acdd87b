import type { Clock } from '../../support/clock.js';

/** The wait after the nth failure in a row: `firstMs`, doubled each time, up to `maxMs`. */
export const backoff = (failures: number, firstMs: number, maxMs: number): number =>
  Math.min(firstMs * 2 ** Math.min(failures - 1, 31), maxMs);

/**
 * The wait before the broker is tried again. It is spread out, so that clients do not all return at once.
 * On virtual time it is not, so that a test can be repeated.
 */
export const brokerBackoff = (failures: number, clock?: Clock): number =>
  Math.ceil(backoff(failures, 100, 2000) * (clock?.isReal === false ? 1 : 1 - Math.random() / 4));
