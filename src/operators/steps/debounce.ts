import { identity } from 'rxjs';
import type { Job } from '../../engine/job.js';
import type { Scope } from '../../engine/scope.js';
import { Windows } from '../../engine/windows.js';
import { step, type Step } from './step.js';

/**
 * Passes a job on once its key has been quiet for `ms`. With `maxWaitMs` it also passes the latest at the end of
 * a burst, which runs from a key's first job, or its last forced one, for as long as the key is never quiet.
 */
export function debounce<T>(scope: Scope<T>, ms: number | undefined, maxWaitMs?: number): Step<T> {
  if (ms === undefined) return identity;
  return step(scope.tally('debounce'), (pass, output) => {
    const { clock } = scope;

    function leave(job: Job<T>): void {
      job.ticket?.leads?.(quiet, job.key);
      pass(job);
    }

    const quiet = new Windows<Job<T>>(ms, clock, (job) => {
      job.stopWork();
      bursts?.delete(job.key);
      leave(job);
    });

    function endBurst(burst: { lastAt: number }, key: unknown): void {
      const job = quiet.get(key);
      if (!job) return;
      job.stopWork();
      bursts!.open(key, burst);
      leave(job);
    }

    const bursts = maxWaitMs ? new Windows(maxWaitMs, clock, endBurst, () => quiet.size > 0) : undefined;

    function flush(): void {
      quiet.closeAll();
      bursts?.closeAll();
    }

    (scope.flushes ??= []).push(flush);
    output.add(flush);

    return (job) => {
      const { key } = job;
      const replaced = quiet.get(key);
      const window = quiet.open(key, job);
      job.work = {
        unsubscribe() {
          window.unsubscribe();
          if (quiet.size === 0) bursts?.setTimer();
        },
      };
      job.waited = true;
      job.holdAs('window');
      quiet.setTimer();
      replaced?.settle('debounced');
      if (!bursts) return;
      const now = clock.now();
      const burst = bursts.get(key);
      if (burst && now - burst.lastAt <= ms) burst.lastAt = now;
      else bursts.open(key, { lastAt: now });
      bursts.setTimer();
    };
  });
}
