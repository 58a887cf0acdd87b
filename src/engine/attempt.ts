import type { Observable } from 'rxjs';
import type { Chained } from '../support/list.js';
import { isPromiseLike } from '../support/promise-like.js';
import { Sink } from '../support/sink.js';
import { current } from './flow-stage.js';
import { wake, type Job, type Work } from './job.js';
import type { SlotHold } from './lending.js';
import type { FairSemaphore } from './semaphore.js';

export type AttemptOutcome = 'handled' | 'failed' | 'timedOut' | 'cancelled';

/** Keeps the list of running attempts, and times them out. */
export interface Supervisor {
  /** The job's handler is about to be called. Its time runs from here. */
  calling(job: Job): void;
  /** The attempt's work goes on after its call. A promise may yet settle within this turn. */
  watch(attempt: Attempt, isPromise: boolean): void;
  remove(attempt: Attempt): void;
  /** An attempt has ended, and everyone who waited for that has been woken. */
  ended(): void;
}

/** What an attempt runs, and whom it tells. Only `call` may throw. */
export interface Task<T> {
  /** Calls the handler or the `project`, and returns its work, unless that is done already. */
  call(job: Job<T>, attempt: Attempt<T>): PromiseLike<unknown> | Observable<unknown> | undefined;
  /** Takes each result of the work. */
  emit?(job: Job<T>, result: unknown): void;
  teardownFailed(job: Job<T>, error: unknown): void;
  /** Settles the job, or has it tried again. */
  attemptEnded(job: Job<T>, outcome: AttemptOutcome, error: unknown): void;
}

/**
 * One call of a handler or a `project`, from the moment it has a slot until it gives the slot back. This is
 * the one place where work runs. It always ends in one order: tear down, free the slot, settle, wake.
 */
export class Attempt<T = unknown> implements Chained<Attempt>, Work {
  /** Unset once it has ended, so that an async context which outlives it holds on to nothing. */
  job: Job<T> | undefined;
  /** Its part in lending. Most attempts neither lend nor borrow, and have none. */
  hold: SlotHold | undefined = undefined;
  supervisor: Supervisor | undefined = undefined;
  /** Set with `supervisor`. */
  timeoutMs = 0;
  /** Its calls of `ctx.sleep` that have not returned. */
  sleeps = 0;
  previous: Attempt | undefined = undefined;
  next: Attempt | undefined = undefined;
  private controller: AbortController | undefined = undefined;
  private sink: Sink<unknown> | undefined = undefined;
  private ending = false;

  /** @param semaphore Whose slot it runs on. A `mode` needs none. */
  constructor(
    job: Job<T>,
    private readonly task: Task<T>,
    readonly semaphore: FairSemaphore | undefined,
  ) {
    this.job = job;
    job.running = true;
    job.work = this;
  }

  /** Made on first use: an AbortController costs more than all the rest of a delivery. */
  get signal(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  /** Makes the call, and ends the attempt when its work ends. */
  run(): void {
    const { job, task } = this;
    if (!job) return;
    // Cancelling one job can free a slot for another that is about to be cancelled too.
    if (job.outcome || job.scope.closed) return this.end('cancelled');
    // Operators that the work subscribes to are its own, and no part of a flow that is on the stack.
    const { stage } = current;
    current.stage = undefined;
    this.supervisor?.calling(job);
    try {
      const work = task.call(job, this);
      if (isPromiseLike(work)) {
        work.then(
          (result) => {
            if (job.work === this) job.work = undefined;
            if (!job.outcome) task.emit?.(job, result);
            this.end('handled');
          },
          (error: unknown) => this.end('failed', error),
        );
        if (this.job) this.supervisor?.watch(this, true);
      } else if (work && !job.outcome) {
        this.subscribe(job, work);
      } else {
        this.end('handled');
      }
    } catch (error) {
      this.end('failed', error);
    }
    current.stage = stage;
  }

  /**
   * For a job that was cancelled. An Observable stops here. A promise cannot be stopped, so it keeps its
   * slot until it settles or times out.
   */
  unsubscribe(): void {
    if (this.sink) this.stop('cancelled');
    else this.abort();
  }

  /** Ends the attempt and takes its slot back, whether or not its work stops. */
  end(outcome: AttemptOutcome, error?: unknown): void {
    const { job } = this;
    if (!job || !this.stop(outcome, error)) return;
    job.work = undefined;
    if (job.outcome) job.leaveLines()?.forEach(wake);
    else this.task.attemptEnded(job, outcome, error);
    this.wake();
  }

  wake(): void {
    if (this.job) return;
    this.hold?.wake();
    this.semaphore?.wake();
    this.supervisor?.ended();
  }

  private subscribe(job: Job<T>, work: Observable<unknown>): void {
    // An Observable that ends at once has yet to hand over its teardown, so the end waits for that.
    let end: (() => void) | undefined;
    let subscribed = false;
    const endWith = (outcome: AttemptOutcome, error?: unknown): void => {
      end = (): void => this.end(outcome, error);
      if (subscribed) end();
    };
    this.supervisor?.watch(this, false);
    this.sink = new Sink(
      {
        next: (result) => this.task.emit?.(job, result),
        error: (error) => endWith('failed', error),
        complete: () => endWith('handled'),
      },
      (error) => this.task.teardownFailed(job, error),
    );
    work.subscribe(this.sink);
    subscribed = true;
    end?.();
  }

  /** Tears down, and frees the slot. Says whether this was the call that did. */
  private stop(outcome: AttemptOutcome, error?: unknown): boolean {
    if (this.ending) return false;
    this.ending = true;
    if (outcome === 'timedOut' || outcome === 'cancelled') this.abort(error);
    this.sink?.unsubscribe();
    this.job!.running = false;
    this.job = this.sink = undefined;
    this.supervisor?.remove(this);
    if (!this.hold || this.hold.vacate()) this.semaphore?.release();
    return true;
  }

  private abort(reason?: unknown): void {
    // Only a supervised attempt has a context, through which its signal can be read.
    if (this.supervisor) (this.controller ??= new AbortController()).abort(reason);
  }
}
