import { Attempt, type AttemptOutcome, type Launcher, type Task } from '../../engine/attempt.js';
import { BacklogFullError } from '../../engine/errors.js';
import type { Job } from '../../engine/job.js';
import { isFailure } from '../../engine/outcome.js';
import type { Scope } from '../../engine/scope.js';
import { SlotHold } from '../../engine/slots/lending.js';
import type { FairSemaphore } from '../../engine/slots/semaphore.js';
import { SlotRequest, type Starter } from '../../engine/slots/slot-request.js';
import type { Tally } from '../../engine/tally.js';
import type { Slots } from './admit.js';
import { step, type Pass, type Step } from './step.js';

/**
 * The last step: runs `task` for each job on a slot, and settles the job by how that ends. A job takes a free slot,
 * or else waits for the first that comes. With no `slots` it starts at once.
 */
export function gate<T>(
  scope: Scope<T>,
  slots: Slots | undefined,
  task: Task<T>,
  maxWaiting = Infinity,
): Step<T> {
  const tally = slots && scope.tally('slot', 'slot');
  const starter = new Gate(scope, task, scope.tally('handler'));

  function take(job: Job<T>): void {
    if (!slots) return starter.start(job, undefined);
    job.enter(tally!);
    job.leaveGroupWait();
    request(job);
  }

  function request(job: Job<T>): void {
    const { shared, reserved } = slots!;
    if (job.ticket?.holdsBack?.(job, request as Pass<unknown>)) return scope.waits(job);
    if (reserved?.tryAcquire()) return starter.start(job, reserved);
    if (shared.tryAcquire()) return starter.start(job, shared);
    if (starter.waiting >= maxWaiting) {
      const error = new BacklogFullError(`gate: more than maxWaiting (${maxWaiting}) values wait for a slot`);
      return scope.failed!(job, { outcome: 'failed', error });
    }
    const wait = (job.work = new SlotRequest(job, starter, shared, reserved, request));
    scope.waits(job);
    wait.askLenders();
  }

  return step(undefined, () => take);
}

class Gate<T> implements Starter<T>, Launcher<T> {
  waiting = 0;
  /** Its attempts that the pacer holds. */
  private paced = 0;

  constructor(
    private readonly scope: Scope<T>,
    readonly task: Task<T>,
    private readonly tally: Tally,
  ) {}

  start(job: Job<T>, semaphore: FairSemaphore | undefined, lender?: SlotHold): void {
    const { runner, timeoutMs } = this.scope;
    const attempt = new Attempt(job, this, semaphore);
    if (lender) attempt.hold = new SlotHold(job, semaphore, lender);
    job.enter(this.tally);
    if (!runner) return this.run(attempt);
    runner.add(attempt, timeoutMs);
    // A new job must not overtake those that the pacer holds.
    job.waited ||= this.paced > 0 || job.ticket?.arriving === false;
    if (job.waited) this.pace(attempt);
    else this.run(attempt);
  }

  teardownFailed(job: Job<T>, error: unknown): void {
    this.scope.report(job, error);
  }

  attemptEnded(job: Job<T>, outcome: AttemptOutcome, error: unknown): void {
    if (isFailure(outcome)) this.scope.failed!(job, { outcome, error });
    else job.settle(outcome);
  }

  private pace(attempt: Attempt<T>): void {
    this.paced++;
    this.scope.runner!.pacer.run(() => {
      this.paced--;
      this.run(attempt);
    });
  }

  /** A place under a rate limit is kept for its time from the call on, whatever becomes of the job. */
  private run(attempt: Attempt<T>): void {
    const { job } = attempt;
    const lines = job?.lines;
    const spent = lines?.some(isTimed) && lines.filter(isTimed);
    if (spent) job!.lines = lines!.filter((line) => !line.spend);
    this.scope.run(attempt);
    if (spent) for (const line of spent) line.spend!();
  }
}

const isTimed = (line: { spend?: unknown }): boolean => !!line.spend;
