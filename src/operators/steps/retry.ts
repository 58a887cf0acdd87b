import { Observable } from 'rxjs';
import type { Job } from '../../engine/job.js';
import type { Ending } from '../../engine/outcome.js';
import { retryDelay, type RetryOptions } from '../../engine/retry.js';
import type { Scope } from '../../engine/scope.js';
import type { Step } from './step.js';

/**
 * The place where a failed job comes in again. New jobs go straight past it. Between attempts a job keeps its
 * place in the lines before this step, and holds no slot.
 */
export function retry<T>(scope: Scope<T>, policy?: RetryOptions): Step<T> {
  function pauseAfter(job: Job<T>, { outcome, error }: Ending): number | undefined {
    try {
      return policy && outcome === 'failed' ? retryDelay(policy, job.attempts, error) : undefined;
    } catch (policyError) {
      scope.report(job, policyError);
      return undefined;
    }
  }

  function wait(job: Job<T>, ms: number, again: () => void): void {
    const { clock } = scope;
    const now = clock.now();
    const { since = now, retried = { since, runMs: 0 } } = job;
    job.retried = { since: retried.since, runMs: retried.runMs + now - since };
    job.since = undefined;
    job.enter(scope.retries);
    job.work = clock.scheduler.schedule(() => (job.stopWork(), again()), ms);
    scope.waits(job);
  }

  return (source) =>
    new Observable((output) => {
      scope.failed = (job, failure): void => {
        const ms = pauseAfter(job, failure);
        const again = (): void => output.next(job);
        const line = job.lines?.at(-1)?.perAttempt ? job.lines.pop() : undefined;
        line?.release();
        if (ms === undefined || job.outcome || scope.closed) job.fail(failure, again);
        else wait(job, ms, again);
        line?.wake();
      };
      source.subscribe(output);
    });
}
