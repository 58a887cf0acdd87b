import { Clock } from './clock.js';

/**
 * A pause from `leastMs` to `mostMs`, chosen by chance, so that all that failed together does not return together.
 * On virtual time it is `mostMs`, so that a test can be repeated.
 */
export function jitter(leastMs: number, mostMs: number, clock = new Clock()): number {
  return clock.isSystem ? mostMs - Math.floor(Math.random() * (mostMs - leastMs)) : mostMs;
}
