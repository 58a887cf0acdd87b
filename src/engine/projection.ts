import { from, type Observable, type ObservableInput } from 'rxjs';
import { isPromiseLike } from '../support/promise-like.js';
import { Attempt, type AttemptOutcome, type Task } from './attempt.js';
import type { Job } from './job.js';
import type { OperatorScope } from './operate.js';
import type { FairSemaphore } from './semaphore.js';

/** What `gate` and `mode` have in common: runs `project` for each job that starts, and merges the results. */
export class Projection<T> implements Task<T> {
  private index = 0;

  constructor(
    private readonly scope: OperatorScope<T>,
    private readonly project: (value: T, index: number) => ObservableInput<unknown>,
  ) {}

  /** Lending cannot see into a pipe, so no handler may wait for the job. */
  take(value: T, key?: unknown): Job<T> {
    const job = this.scope.take(value, key);
    job.ticket?.deferHandler();
    return job;
  }

  start(job: Job<T>, semaphore?: FairSemaphore): void {
    const attempt = new Attempt(job, this, semaphore);
    const { stage, output } = this.scope;
    // An operator that closed just before this one has freed the slot.
    if (stage?.unsubscribed) output.unsubscribe();
    if (stage) stage.run(attempt);
    else attempt.run();
  }

  call({ value }: Job<T>): PromiseLike<unknown> | Observable<unknown> {
    const { project } = this;
    const input = this.scope.output.closed ? [] : project(value, this.index++);
    return isPromiseLike(input) ? input : from(input);
  }

  emit({ ticket }: Job<T>, result: unknown): void {
    this.scope.emit(result, ticket);
  }

  teardownFailed({ ticket }: Job<T>, error: unknown): void {
    if (this.scope.stage) this.scope.stage.report(ticket, error);
    else console.error(error);
  }

  attemptEnded(job: Job<T>, outcome: AttemptOutcome, error: unknown): void {
    job.settle(outcome, error);
  }
}
