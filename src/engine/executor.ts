import { Subscription, type Observable, type Unsubscribable } from 'rxjs';
import { Attempt, type AttemptOutcome, type Task } from './attempt.js';
import { workIn } from './handler-work.js';
import { Scope, type Job, type WaitReason } from './job.js';
import { SlotHold, WaitGroup } from './lending.js';
import { Line, overlap, type LineOptions, type Step } from './lines.js';
import type { Outcome } from './outcome.js';
import type { PipelineOptions } from './pipeline-options.js';
import { RateLine } from './rate-limit.js';
import { retryDelay } from './retry.js';
import { DEFAULT_TIMEOUT_MS, type Runner } from './runner.js';
import { FairSemaphore } from './semaphore.js';
import { SlotRequest, type Starter } from './slot-request.js';

/** How a listener reaches its owner: `listen`, or the bus. Only `call` may throw. */
export interface ListenerHooks<T> {
  /** Calls the handler. */
  call(job: Job<T>, attempt: Attempt<T>): unknown;
  /** Runs the attempt, in the async context in which it belongs. */
  run(attempt: Attempt<T>): void;
  settled(job: Job<T>, outcome: Outcome): void;
  /** Reports an error that changes no outcome. */
  report(job: Job<T>, error: unknown): void;
  warnOfInterop(): void;
  /** Takes each job whose turn has come, and calls `requestSlot` when the handler is ready. */
  readonly whenReady?: ((job: Job<T>, executor: Executor<T>) => void) | undefined;
}

/**
 * The second half of a listener, in which jobs wait and run:
 * `mode | keyConcurrency -> concurrency -> rateLimit -> slot -> handler -> retry`.
 */
export class Executor<T> extends Scope<T> implements Task<T>, Starter<T> {
  /** Takes a job that has been admitted. */
  readonly enter: Step<T>;
  readonly reserved: FairSemaphore | undefined;
  /** How many jobs wait for each reason. */
  readonly waitingFor: Partial<Record<WaitReason, number>> = {};
  /** Set while its jobs wait for something that lending cannot see. Nobody may wait for them then. */
  defersAll = false;
  readonly #options: PipelineOptions<T>;
  readonly #hooks: ListenerHooks<T>;
  readonly #runner: Runner;
  readonly #timeoutMs: number;
  readonly #rateLine: RateLine<T> | undefined;
  /** Under a limit, whoever waits is taken to wait for the whole listener, and not just for the head of a line. */
  readonly #group: WaitGroup | undefined;
  #paced = 0;

  constructor(
    readonly shared: FairSemaphore,
    runner: Runner,
    hooks: ListenerHooks<T>,
    options: PipelineOptions<T>,
  ) {
    super();
    const { reservedSlots, timeoutMs = DEFAULT_TIMEOUT_MS, rateLimit } = options;
    this.#options = options;
    this.#hooks = hooks;
    this.#runner = runner;
    this.#timeoutMs = timeoutMs ?? Infinity;
    this.reserved = reservedSlots ? new FairSemaphore(reservedSlots) : undefined;
    this.#group = (options.keyConcurrency ?? options.concurrency ?? rateLimit) ? new WaitGroup() : undefined;
    this.#rateLine =
      rateLimit &&
      new RateLine(
        rateLimit,
        runner.clock,
        { onJoin: (job) => (job.group = this.#group), onWait: (job) => this.#waitInLine(job, 'rateLimit') },
        (job) => this.#ready(job),
      );
    this.enter = this.#buildLines();
  }

  /** Takes a free slot, else waits for the first that comes. */
  requestSlot(job: Job<T>): void {
    const { shared, reserved } = this;
    if (reserved?.tryAcquire()) return this.start(job, reserved);
    if (shared.tryAcquire()) return this.start(job, shared);
    const request = new SlotRequest(job, this, shared, reserved);
    this.wait(job, 'slot', request);
    request.askLenders();
  }

  /** Has a job wait. `work` is unsubscribed if it is cancelled. */
  wait(job: Job<T>, reason: WaitReason, work: Unsubscribable | undefined): void {
    job.work = work;
    job.waited = true;
    this.#setWaitingFor(job, reason);
  }

  start(job: Job<T>, semaphore: FairSemaphore | undefined, lender?: SlotHold): void {
    const attempt = new Attempt(job, this, semaphore);
    if (lender) attempt.hold = new SlotHold(job, semaphore, lender);
    this.#setWaitingFor(job, undefined);
    this.#runner.add(attempt, this.#timeoutMs);
    // A new job must not overtake those that the pacer holds.
    job.waited ||= this.#paced > 0 || job.ticket?.arriving === false;
    if (job.waited) this.#pace(attempt);
    else this.#run(attempt);
  }

  call(job: Job<T>, attempt: Attempt<T>): PromiseLike<unknown> | Observable<unknown> | undefined {
    job.attempts++;
    return workIn(this.#hooks.call(job, attempt), this.#hooks);
  }

  teardownFailed(job: Job<T>, error: unknown): void {
    this.#hooks.report(job, error);
  }

  /** Between attempts a job keeps its place in its lines, and holds no slot. */
  attemptEnded(job: Job<T>, outcome: AttemptOutcome, error: unknown): void {
    const delay = outcome === 'failed' ? this.#retryDelay(job, error) : undefined;
    if (delay === undefined || job.outcome || this.closed) return job.settle(outcome, error);
    const { clock } = this.#runner;
    const { since = 0, retried = { since, runMs: 0 } } = job;
    job.retried = { since: retried.since, runMs: retried.runMs + clock.now() - since };
    job.since = undefined;
    this.wait(
      job,
      'retry',
      clock.scheduler.schedule(() => (job.stopWork(), this.#beginAttempt(job)), delay),
    );
  }

  settled(job: Job<T>, outcome: Outcome): void {
    this.#setWaitingFor(job, undefined);
    job.groupWait?.unsubscribe();
    this.#rateLine?.setTimer();
    this.#hooks.settled(job, outcome);
  }

  /** Lets the publishers of all its jobs go on, and those of later ones until `defersAll` is unset. */
  deferAll(): void {
    if (this.defersAll) return;
    this.defersAll = true;
    for (const job of this.jobs.toArray()) job.ticket?.defer();
  }

  /** Cancels the jobs that wait. Running handlers finish. */
  cancelWaiting(): void {
    this.close((job) => job.running);
  }

  #buildLines(): Step<T> {
    const { mode = 'parallel', keyConcurrency, concurrency, maxQueued, overflow } = this.#options;
    const lineOptions = (reason: WaitReason): LineOptions<T> => ({
      maxQueued,
      overflow,
      onJoin: (job, line) => {
        job.group = this.#group ?? (mode === 'queued' ? (line.group ??= new WaitGroup()) : undefined);
      },
      onWait: (job) => this.#waitInLine(job, reason),
    });

    const begin: Step<T> = (job) => (job.running ? undefined : this.#beginAttempt(job));
    const line = concurrency && new Line(concurrency, lineOptions('concurrency'), begin);
    const afterKey: Step<T> = line ? (job): void => line.join(job) : begin;
    return keyConcurrency
      ? overlap('queued', lineOptions('keyConcurrency'), afterKey, keyConcurrency)
      : overlap(mode, lineOptions('queued'), afterKey);
  }

  /** A handler waits for a job that must stand in line, unless that would close a circle. */
  #waitInLine(job: Job<T>, reason: WaitReason): void {
    const { ticket, group } = job;
    const wait = ticket?.wait;
    this.wait(job, reason, job.work);
    if (this.defersAll) return ticket?.defer();
    if (!wait?.hold.job || !group || job.groupWait) return;
    if (wait.hold.isAwaitedBy(group)) return ticket?.defer();
    const until = (job.groupWait = new Subscription());
    group.addWaiter(wait, until);
  }

  #beginAttempt(job: Job<T>): void {
    if (this.#rateLine) this.#rateLine.join(job);
    else this.#ready(job);
  }

  #ready(job: Job<T>): void {
    job.groupWait?.unsubscribe();
    job.groupWait = undefined;
    if (this.#hooks.whenReady) this.#hooks.whenReady(job, this);
    else this.requestSlot(job);
  }

  #pace(attempt: Attempt<T>): void {
    this.#paced++;
    this.#runner.pacer.run(() => {
      this.#paced--;
      this.#run(attempt);
    });
  }

  #run(attempt: Attempt<T>): void {
    if (this.#rateLine && attempt.job) this.#rateLine.start(attempt, this.#hooks);
    else this.#hooks.run(attempt);
  }

  #retryDelay(job: Job<T>, error: unknown): number | undefined {
    const { retry } = this.#options;
    try {
      return retry && retryDelay(retry, job.attempts, error);
    } catch (policyError) {
      this.#hooks.report(job, policyError);
      return undefined;
    }
  }

  #setWaitingFor(job: Job<T>, reason: WaitReason | undefined): void {
    const before = job.waitingFor;
    if (before === reason) return;
    job.waitingFor = reason;
    const { waitingFor } = this;
    if (before && --waitingFor[before]! === 0) delete waitingFor[before];
    if (reason) waitingFor[reason] = (waitingFor[reason] ?? 0) + 1;
    if (this.#blocks(before) !== this.#blocks(reason))
      this.#runner.progress?.blocked?.(this.#blocks(reason) ? 1 : -1);
  }

  /** A wait that time ends is no sign of a stall, nor is one in a line that a rate limit holds back. */
  #blocks(reason: WaitReason | undefined): boolean {
    return reason === 'slot' || reason === 'reader' || (!!reason && reason !== 'retry' && !this.#rateLine);
  }
}

/** Gives another listener's running job a place in this one's lines, until it ends. */
export function adopt<T>(executor: Executor<T>, { job, hold }: Attempt<T>): void {
  const { group } = job!;
  executor.enter(job!);
  if (!hold) return;
  // The circle test must see that whoever stands in these lines waits for it.
  if (group) group.holds--;
  if (job!.group) job!.group.holds++;
  hold.stoppedWaiting();
}
