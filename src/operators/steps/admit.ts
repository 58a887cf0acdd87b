import { identity } from 'rxjs';
import type { Scope } from '../../engine/scope.js';
import type { FairSemaphore } from '../../engine/slots/semaphore.js';
import { oneOf, type Rule } from '../../support/check.js';
import { step, type Step } from './step.js';

/** What to do with a value that arrives while every slot is taken: wait for one, or drop the value. */
export type Backpressure = 'block' | 'drop_newest';

export const aBackpressure: Rule = /* @__PURE__ */ oneOf('block', 'drop_newest');

/** The slots that a job may use. Reserved ones are tried first. */
export interface Slots {
  readonly shared: FairSemaphore;
  readonly reserved?: FairSemaphore | undefined;
}

/** `block` admits all. `drop_newest` admits only if, at this instant, a slot is free and nobody waits for one. */
export function admit<T>(scope: Scope<T>, backpressure: Backpressure | undefined, slots: Slots): Step<T> {
  if (backpressure !== 'drop_newest') return identity;
  return step(scope.tally('backpressure'), (pass) => (job) => {
    if (slots.shared.open || slots.reserved?.open || job.ticket?.admitted) pass(job);
    else job.settle('backpressureDropped');
  });
}
