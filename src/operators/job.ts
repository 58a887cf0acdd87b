import type { Unsubscribable } from 'rxjs';
import type { Line, Place } from './line.js';
import { Chain, type Chained } from '../support/list.js';
import type { Outcome } from '../engine/outcome.js';
import type { FairSemaphore } from '../engine/semaphore.js';

/**
 * One value on its way through a pipeline, from arrival to outcome.
 *
 * Classes that are made for each value use `private`, not `#`: V8 builds them about a tenth faster.
 */
export class Job<T = unknown> implements Chained<Job<T>> {
  outcome: Outcome | undefined = undefined;
  /** What the job is doing now: a wait, or the work itself. Unsubscribing stops it. */
  work: Unsubscribable | undefined = undefined;
  /** Its place in its key's line, in every mode but `parallel`. */
  place: Place | undefined = undefined;
  previous: Job<T> | undefined = undefined;
  next: Job<T> | undefined = undefined;

  constructor(
    readonly value: T,
    readonly scope: Scope<T>,
  ) {
    scope.jobs.add(this);
  }

  /** The second half of the gate: starts the job on a slot, now or in its turn. Says whether it waits. */
  acquire(semaphore: FairSemaphore): boolean {
    const place = semaphore.acquire(this);
    if (place) this.work = place;
    return place !== undefined;
  }

  start(): void {
    this.scope.start(this);
  }

  /** Called when the job must stand behind another in a `queued` line. */
  queuedIn(_line: Line): void {}

  /** Ends the job wherever it is. The first outcome stands. State changes first; waking comes last. */
  settle(outcome: Outcome, error?: unknown): void {
    if (this.outcome) return;
    const { place, work, scope } = this;
    this.outcome = outcome;
    this.work = undefined;
    scope.jobs.remove(this);
    place?.line.leave(place);
    work?.unsubscribe();
    scope.settled(this, outcome, error);
    place?.line.advance();
    scope.finishIfEmpty();
  }
}

/** The unsettled jobs of one subscription to a pipeline, and what to do with them. */
export abstract class Scope<T> {
  readonly jobs = new Chain<Job<T>>();
  closed = false;
  #onEmpty: (() => void) | undefined;

  /** Begins a job's work. It must not throw. */
  abstract start(job: Job<T>): void;

  /** Reports a job's outcome. It must not throw. */
  abstract settled(job: Job<T>, outcome: Outcome, error: unknown): void;

  /** Holds back a completion until every job has settled. */
  whenEmpty(callback: () => void): void {
    this.#onEmpty = callback;
    this.finishIfEmpty();
  }

  finishIfEmpty(): void {
    if (this.jobs.size === 0) this.#onEmpty?.();
  }

  /** Cancels every job that `spare` does not pick. Newest first, so that no line moves up on the way. */
  close(spare?: (job: Job<T>) => boolean): void {
    this.closed = true;
    for (const job of this.jobs.toArray().reverse()) if (!spare?.(job)) job.settle('cancelled');
  }
}
