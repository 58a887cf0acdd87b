import { from, pipe, type ObservableInput } from 'rxjs';
import type { Attempt, Task } from '../../engine/attempt.js';
import { WORKED } from '../../engine/outcome.js';
import { MARK, subscribing, type Mark, type Marked } from '../../engine/site.js';
import { isPromiseLike } from '../../support/promise-like.js';
import type { Slots } from './admit.js';
import { gate } from './gate.js';
import type { OperatorScope } from './operate.js';
import { retry } from './retry.js';
import { step, type Step } from './step.js';

/** Lending cannot see into a pipe, so no handler may wait for a job that is to do work there. */
export function work<T>(scope: OperatorScope<T>): Step<T> {
  scope.works = true;
  return step(undefined, (pass) => (job) => {
    job.ticket?.deferHandler();
    pass(job);
  });
}

/** The last steps of `gate` and `mode`: runs `project` for each job, and merges the results. */
export function runProject<T>(
  scope: OperatorScope<T>,
  project: (value: T, index: number) => ObservableInput<unknown>,
  slots?: Slots,
  maxWaiting?: number,
): Step<T> {
  let index = 0;

  /** The event is done with, and the job goes on with no ticket and no timeout. */
  function untrack(attempt: Attempt<T>): void {
    const { job, supervisor } = attempt;
    if (!job || job.outcome || !supervisor) return;
    const { ticket } = job;
    job.ticket = attempt.supervisor = undefined;
    supervisor.remove(attempt);
    ticket?.release(WORKED, job);
    supervisor.ended();
  }

  const task: Task<T> = {
    call(job) {
      const input = project(job.value, index++);
      return isPromiseLike(input) ? input : from(input);
    },
    emit: ({ ticket }, result) => scope.emit(result, ticket),
    subscribe(attempt, work, subscriber) {
      const outer = subscribing.work;
      const mark: Mark | undefined = scope.site && { untrack: () => untrack(attempt) };
      subscribing.work = (subscriber as Marked)[MARK] = mark;
      // A group or a window is part of the pipe, and so has no timeout.
      if (!attempt.job?.ticket) mark?.untrack();
      work.subscribe(subscriber);
      subscribing.work = outer;
    },
  };
  return pipe(retry(scope), gate(scope, slots, task, maxWaiting));
}
