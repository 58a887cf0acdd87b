import type { Job } from '../../engine/job.js';
import type { Scope } from '../../engine/scope.js';
import { synchronous } from '../../support/promise-like.js';
import { step, type Step } from './step.js';

interface AcceptOptions<T> {
  where?: ((value: T) => unknown) | undefined;
  key?: ((value: T) => unknown) | undefined;
}

/**
 * The first step: decides whether a value counts, and finds its key. What `where` rejects is no delivery.
 * @param anyKey A key may be a promise, as it may for an operator that is used alone.
 */
export function accept<T>(scope: Scope<T>, { where, key }: AcceptOptions<T>, anyKey = false): Step<T> {
  const tally = (where ?? key) && scope.tally(where ? 'where' : 'key');
  return step(undefined, (pass) => {
    function take(job: Job<T>): void {
      try {
        if (where && !scope.closed && !synchronous('where', where(job.value))) return reject(job);
        if (key && !scope.closed) job.key = anyKey ? key(job.value) : synchronous('key', key(job.value));
      } catch (error) {
        job.join(scope).enter(tally!);
        return job.fail({ outcome: 'failed', error }, () => take(job));
      }
      // `where` or `key` may have ended the listener. A value that a pipe held is a delivery already.
      if (scope.closed) {
        if (job.ticket?.arriving === false) job.join(scope).settle('cancelled');
        return;
      }
      job.join(scope);
      if (tally) job.enter(tally);
      pass(job);
    }

    function reject(job: Job<T>): void {
      tally!.in++;
      tally!.filtered++;
      if (job.owner) job.settle('suppressed');
    }

    return take;
  });
}
