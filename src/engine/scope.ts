import { Chain } from '../support/list.js';
import type { Clock } from '../support/clock.js';
import type { Attempt } from './attempt.js';
import type { Job, Owner } from './job.js';
import type { Ending, Outcome } from './outcome.js';
import type { Runner } from './runner.js';
import type { WaitGroup } from './slots/lending.js';
import { Tally, type WaitReason } from './tally.js';

/** The unsettled jobs of one listener, or of one subscription to an operator, and what its steps share. */
export abstract class Scope<T = unknown> implements Owner {
  readonly jobs = new Chain<Job>();
  /** Of its steps, in their order. */
  readonly tallies: Tally[] = [];
  closed = false;
  onEmpty: (() => void) | undefined = undefined;
  /** Lists its attempts and times them out. An operator that is used alone has none. */
  runner: Runner | undefined = undefined;
  timeoutMs = Infinity;
  /** Under a limit, whoever waits in a line is taken to wait for the whole listener, and not just the line's head. */
  group: WaitGroup | undefined = undefined;
  /** No handler may start. */
  paused = false;
  /** Its jobs wait for something that lending cannot see, so nobody may wait for them. */
  defersAll = false;
  /** What its steps do when nothing is to be held any longer. With `true`, that is because the source completed. */
  flushes: ((completed: boolean) => void)[] | undefined = undefined;
  /** How its lines give a place to a job that runs already, for a listener that replaces another. */
  seats: ((job: Job<T>) => void)[] | undefined = undefined;
  /** Takes a job whose attempt has failed. The `retry` step sets it. */
  failed: ((job: Job<T>, failure: Ending) => void) | undefined = undefined;
  #retries: Tally | undefined;

  abstract readonly clock: Clock;

  get retries(): Tally {
    return (this.#retries ??= this.tally('retry', 'retry'));
  }

  abstract settled(job: Job, outcome: Outcome): void;

  /** Reports an error that changes no outcome. */
  abstract report(job: Job<T>, error: unknown): void;

  /** Runs the attempt, in the async context in which it belongs. */
  run(attempt: Attempt<T>): void {
    attempt.run();
  }

  /** Adds the counts of a step. */
  tally(name: string, reason?: WaitReason): Tally {
    const tally = new Tally(name, reason);
    this.tallies.push(tally);
    return tally;
  }

  /** A job cannot go on at once. */
  waits(job: Job<T>): void {
    job.waited = true;
    if (this.defersAll) job.ticket?.defer(true);
    if (this.paused && !job.held) job.holdAs('work');
  }

  flush(completed = false): void {
    this.flushes?.forEach((flush) => flush(completed));
  }

  /** Holds back a completion until every job has settled. */
  whenEmpty(callback: () => void): void {
    this.onEmpty = callback;
    if (this.jobs.size === 0) callback();
  }

  /** Cancels every job that `spare` does not pick. Newest first, so that no line moves up on the way. */
  cancel(spare?: (job: Job) => boolean): void {
    for (const job of this.jobs.toArray().reverse()) if (!spare?.(job)) job.settle('cancelled');
  }

  close(spare?: (job: Job) => boolean): void {
    this.closed = true;
    this.cancel(spare);
  }
}
