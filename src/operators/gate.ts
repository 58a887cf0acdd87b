import type { ObservableInput, ObservedValueOf, OperatorFunction, Unsubscribable } from 'rxjs';
import { aBackpressure, admits, type Backpressure } from '../engine/backpressure.js';
import { BacklogFullError } from '../engine/errors.js';
import type { Job, Work } from '../engine/job.js';
import { operate } from '../engine/operate.js';
import { Projection } from '../engine/projection.js';
import { checkSemaphore, type FairSemaphore, type Semaphore, type Waiter } from '../engine/semaphore.js';
import { aFunction, check, checkOptions, wholeNumber } from '../support/check.js';

export interface GateOptions<T> {
  /** `block` (the default) waits for a slot. `drop_newest` drops a value that would have to wait. */
  backpressure?: Backpressure;
  /** Called with each value that `drop_newest` drops. */
  onDrop?: (value: T) => void;
  /** The most values that this subscription may have waiting. One more is a `BacklogFullError`. */
  maxWaiting?: number;
}

/**
 * Runs `project` for each value on a slot of `semaphore`, and merges the results.
 *
 * ```text
 * one slot      -a-b------c---|
 * block         ----A--B-----C|     like mergeMap(project, 1)
 * drop_newest   ----A--------C|     like exhaustMap(project)
 * ```
 *
 * Completion waits for all waiting and running work. An error or an unsubscribe discards the waiting
 * values and unsubscribes from running Observables. A promise keeps its slot until it settles.
 *
 * @example
 * urls.pipe(gate(createSemaphore(4), (url) => fetch(url)));
 */
export function gate<T, Input extends ObservableInput<unknown>>(
  semaphore: Semaphore,
  project: (value: T, index: number) => Input,
  options: GateOptions<T> = {},
): OperatorFunction<T, ObservedValueOf<Input>> {
  checkSemaphore('gate', semaphore);
  check('gate', 'project', project, aFunction);
  checkOptions('gate', options, {
    backpressure: aBackpressure,
    onDrop: aFunction,
    maxWaiting: wholeNumber(0),
  });
  const { backpressure, onDrop, maxWaiting = Infinity } = options;

  return operate('gate', onDrop, (scope) => {
    const projection = new Projection(scope, project);
    const gated: Gated<T> = { projection, waiting: 0 };
    return {
      next(value) {
        const job = projection.take(value);
        if (!admits(backpressure, semaphore) && !job.ticket?.redelivery)
          return job.settle('backpressureDropped');
        if (semaphore.tryAcquire()) return projection.start(job, semaphore);
        if (gated.waiting >= maxWaiting) {
          return job.settle(
            'failed',
            new BacklogFullError(`gate: more than maxWaiting (${maxWaiting}) values wait for a slot`),
          );
        }
        job.work = new SlotWait(job, gated, semaphore);
      },
    };
  });
}

/** One subscription to a gate. */
interface Gated<T> {
  readonly projection: Projection<T>;
  waiting: number;
}

/** A job's place in the semaphore's queue. */
class SlotWait<T> implements Waiter, Work {
  private readonly place: Unsubscribable;

  constructor(
    private readonly job: Job<T>,
    private readonly gated: Gated<T>,
    semaphore: FairSemaphore,
  ) {
    this.place = semaphore.queue.push(this);
    gated.waiting++;
  }

  start(semaphore: FairSemaphore): void {
    this.job.stopWork();
    this.gated.projection.start(this.job, semaphore);
  }

  unsubscribe(): void {
    this.gated.waiting--;
    this.place.unsubscribe();
  }
}
