import type { Observable } from 'rxjs';
import type { Chained } from '../support/list.js';
import { isPromiseLike } from '../support/promise-like.js';
import { Sink } from '../support/sink.js';
import { wake, type Job, type Work } from './job.js';
import type { Caller, SlotHold } from './slots/lending.js';
import type { FairSemaphore } from './slots/semaphore.js';

export type AttemptOutcome = 'handled' | 'failed' | 'timedOut' | 'cancelled';

/** Keeps the list of running attempts, and times them out. */
export interface Supervisor {
  /** The job's handler is about to be called. Its time runs from here. */
  calling(attempt: Attempt): void;
  /** The attempt's work goes on after its call. */
  watch(attempt: Attempt): void;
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
  /** Subscribes to an Observable's work, where more is to be done than that. */
  subscribe?(attempt: Attempt<T>, work: Observable<unknown>, subscriber: Sink<unknown>): void;
}

/** The step that makes attempts. */
export interface Launcher<T> {
  readonly task: Task<T>;
  teardownFailed(job: Job<T>, error: unknown): void;
  /** Settles the job, or has it tried again. */
  attemptEnded(job: Job<T>, outcome: AttemptOutcome, error: unknown): void;
}

/**
 * One call of a handler or a `project`, from the moment it has a slot until it gives the slot back. This is
 * the one place where work runs. It always ends in one order: tear down, free the slot, settle, wake.
 */
export class Attempt<T = unknown> implements Chained<Attempt>, Work, Caller {
  /** Unset once it has ended, as `launcher` is, so that an async context which outlives it holds on to nothing. */
  job: Job<T> | undefined;
  /** Its part in lending. Most attempts neither lend nor borrow, and have none. */
  hold: SlotHold | undefined = undefined;
  supervisor: Supervisor | undefined = undefined;
  /** Set with `supervisor`. */
  timeoutMs = 0;
  /** Its calls of `ctx.sleep` that have not returned. */
  sleeps = 0;
  /** `ready` has a slot, and waits for its turn. */
  state: 'ready' | 'called' | 'ending' = 'ready';
  previous: Attempt | undefined = undefined;
  next: Attempt | undefined = undefined;
  private controller: AbortController | undefined = undefined;
  private sink: Sink<unknown> | undefined = undefined;

  /** @param semaphore Whose slot it runs on. A `mode` needs none. */
  constructor(
    job: Job<T>,
    private launcher: Launcher<T> | undefined,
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
    const { job } = this;
    if (!job) return;
    // Cancelling one job can free a slot for another that is about to be cancelled too.
    if (job.outcome || job.owner!.closed) return this.end('cancelled');
    const { task } = this.launcher!;
    this.state = 'called';
    job.attempts++;
    this.supervisor?.calling(this);
    try {
      const work = task.call(job, this);
      if (isPromiseLike(work)) {
        work.then(this.resolved.bind(this), this.rejected.bind(this));
        if (this.job) this.supervisor?.watch(this);
      } else if (work && !job.outcome) {
        this.subscribe(job, work);
      } else {
        this.end('handled');
      }
    } catch (error) {
      this.end('failed', error);
    }
  }

  /**
   * For a job that was cancelled. An Observable stops here. A promise cannot be stopped, so it keeps its
   * slot until it settles or times out.
   */
  unsubscribe(): void {
    if (this.sink || this.state === 'ready') this.stop('cancelled');
    else this.abort();
  }

  /** Ends the attempt and takes its slot back, whether or not its work stops. */
  end(outcome: AttemptOutcome, error?: unknown): void {
    const { job, launcher } = this;
    if (!job || !this.stop(outcome, error)) return;
    job.work = undefined;
    if (job.outcome) job.leaveLines()?.forEach(wake);
    else launcher!.attemptEnded(job, outcome, error);
    this.wake();
  }

  wake(): void {
    if (this.job) return;
    this.hold?.wake();
    this.semaphore?.wake();
    this.supervisor?.ended();
  }

  private resolved(result: unknown): void {
    const { job } = this;
    if (!job) return;
    if (job.work === this) job.work = undefined;
    if (!job.outcome) this.launcher!.task.emit?.(job, result);
    this.end('handled');
  }

  private rejected(error: unknown): void {
    this.end('failed', error);
  }

  private subscribe(job: Job<T>, work: Observable<unknown>): void {
    const launcher = this.launcher!;
    // An Observable that ends at once has yet to hand over its teardown, so the end waits for that.
    let end: (() => void) | undefined;
    let subscribed = false;
    const endWith = (outcome: AttemptOutcome, error?: unknown): void => {
      end = (): void => this.end(outcome, error);
      if (subscribed) end();
    };
    this.supervisor?.watch(this);
    const sink = (this.sink = new Sink(
      {
        next: (result) => launcher.task.emit?.(job, result),
        error: (error) => endWith('failed', error),
        complete: () => endWith('handled'),
      },
      (error) => launcher.teardownFailed(job, error),
    ));
    if (launcher.task.subscribe) launcher.task.subscribe(this, work, sink);
    else work.subscribe(sink);
    subscribed = true;
    end?.();
  }

  /** Tears down, and frees the slot. Says whether this was the call that did. */
  private stop(outcome: AttemptOutcome, error?: unknown): boolean {
    if (this.state === 'ending') return false;
    this.state = 'ending';
    if (outcome === 'timedOut' || outcome === 'cancelled') this.abort(error);
    this.sink?.unsubscribe();
    this.job!.running = false;
    this.job = this.sink = this.launcher = undefined;
    this.supervisor?.remove(this);
    if (!this.hold || this.hold.vacate()) this.semaphore?.release();
    return true;
  }

  private abort(reason?: unknown): void {
    // Only a supervised attempt has a context, through which its signal can be read.
    if (this.supervisor) (this.controller ??= new AbortController()).abort(reason);
  }
}
