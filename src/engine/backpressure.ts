import { oneOf, type Rule } from '../support/check.js';
import type { FairSemaphore } from './semaphore.js';

/** What to do with a value that arrives while every slot is taken: wait for one, or drop the value. */
export type Backpressure = 'block' | 'drop_newest';

export const aBackpressure: Rule = /* @__PURE__ */ oneOf('block', 'drop_newest');

/** `block` admits all. `drop_newest` admits only if, at this instant, a slot is free and nobody waits for one. */
export const admits = (
  backpressure: Backpressure | undefined,
  shared: FairSemaphore,
  reserved?: FairSemaphore,
): boolean => backpressure !== 'drop_newest' || shared.open || !!reserved?.open;
