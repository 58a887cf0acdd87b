import type { Unsubscribable } from 'rxjs';
import { Chain, type Chained } from '../support/list.js';
import type { WaitGroup } from './lending.js';
import type { Outcome } from './outcome.js';
import type { FairSemaphore } from './semaphore.js';
import type { Ending, HoldKind, Ticket, TicketHolder } from './ticket.js';

/** A wait, or an attempt. Unsubscribing stops it, and `wake` then hands on what that has freed. */
export interface Work extends Unsubscribable {
  wake?(): void;
  /** Set for a wait in a window or a batch. */
  readonly heldIn?: HoldKind;
  /** Makes the batch that it waits in emit now. */
  readonly endBatch?: (() => void) | undefined;
}

/** What a listener's delivery can wait for, apart from a window or a batch. */
export type WaitReason =
  'slot' | 'queued' | 'keyConcurrency' | 'concurrency' | 'rateLimit' | 'retry' | 'reader';

/**
 * One value that an operator or a listener has taken, from then until its outcome.
 *
 * Classes that are made for each value use `private`, not `#`: V8 builds them about a tenth faster.
 */
export class Job<T = unknown> implements Chained<Job<T>>, Ending, TicketHolder {
  outcome: Outcome | undefined = undefined;
  error: unknown = undefined;
  /** What it is doing now. */
  work: Work | undefined = undefined;
  /** An attempt has a slot. That of a promise goes on after the job is cancelled. */
  running = false;
  /** The lines that have let it through. It keeps its place in each until it has settled and stopped. */
  lines: FairSemaphore[] | undefined = undefined;
  previous: Job<T> | undefined = undefined;
  next: Job<T> | undefined = undefined;

  // Only listeners use the rest.
  attempts = 0;
  since: number | undefined = undefined;
  retried: Ending['retried'] = undefined;
  /** It has not gone straight from its arrival to its handler. */
  waited = false;
  waitingFor: WaitReason | undefined = undefined;
  group: WaitGroup | undefined = undefined;
  groupWait: Unsubscribable | undefined = undefined;

  constructor(
    readonly value: T,
    readonly key: unknown,
    readonly ticket: Ticket | undefined,
    readonly scope: Scope<T>,
  ) {
    scope.jobs.add(this);
    ticket?.retain(this);
  }

  /** Stops what it is doing, and returns that. */
  stopWork(): Work | undefined {
    const { work } = this;
    this.work = undefined;
    work?.unsubscribe();
    return work;
  }

  /** Ends the job wherever it is. The first outcome stands. State changes first; waking comes last. */
  settle(outcome: Outcome, error?: unknown): void {
    if (this.outcome) return;
    const { scope } = this;
    this.outcome = outcome;
    this.error = error;
    scope.jobs.remove(this);
    const work = this.stopWork();
    const lines = this.leaveLines();
    scope.settled(this, outcome);
    lines?.forEach(wake);
    work?.wake?.();
    if (scope.jobs.size === 0) scope.onEmpty?.();
  }

  /** For a job that has settled. Returns the lines that must be woken, the last that it joined first. */
  leaveLines(): FairSemaphore[] | undefined {
    const { lines } = this;
    if (!lines || this.running) return undefined;
    this.lines = undefined;
    for (const line of lines) line.release();
    return lines.reverse();
  }
}

export const wake = (line: FairSemaphore): void => line.wake();

/** The unsettled jobs of one subscription to an operator, or of one listener. */
export abstract class Scope<T> {
  readonly jobs = new Chain<Job<T>>();
  closed = false;
  onEmpty: (() => void) | undefined;

  /** Reports a job's outcome. It must not throw. */
  abstract settled(job: Job<T>, outcome: Outcome): void;

  /** Holds back a completion until every job has settled. */
  whenEmpty(callback: () => void): void {
    this.onEmpty = callback;
    if (this.jobs.size === 0) callback();
  }

  /** Cancels every job that `spare` does not pick. Newest first, so that no line moves up on the way. */
  close(spare?: (job: Job<T>) => boolean): void {
    this.closed = true;
    for (const job of this.jobs.toArray().reverse()) if (!spare?.(job)) job.settle('cancelled');
  }
}
