import { identity, type MonoTypeOperatorFunction } from 'rxjs';
import { operate } from './operate.js';
import type { FairSemaphore } from '../engine/semaphore.js';
import { oneOf, type Rule } from '../support/check.js';

/** What to do with a value that arrives while every slot is taken: wait for one, or drop the value. */
export type Backpressure = 'block' | 'drop_newest';

export const aBackpressure: Rule = /* @__PURE__ */ oneOf('block', 'drop_newest');

/**
 * The first half of the gate. `block` always passes. `drop_newest` passes only if, at this instant, a
 * slot is free and nobody waits for one. It takes no slot either way.
 */
export function admit<T>(
  semaphore: FairSemaphore,
  backpressure: Backpressure | undefined,
  onDrop: ((value: T) => void) | undefined,
): MonoTypeOperatorFunction<T> {
  if (backpressure !== 'drop_newest') return identity;
  return operate((output) => ({ next: (value) => (semaphore.open ? output.next(value) : onDrop?.(value)) }));
}
