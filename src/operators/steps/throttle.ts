import { identity } from 'rxjs';
import type { Job } from '../../engine/job.js';
import type { Scope } from '../../engine/scope.js';
import { Windows } from '../../engine/windows.js';
import { step, type Step } from './step.js';

interface ThrottleSettings {
  /** Keeps the last job of a window, and passes it on when that ends. */
  trailing?: boolean | undefined;
  /**
   * Every window has a timer. Otherwise there is one only while a job is kept, since an idle listener must hold
   * none, and a window closes when the next job arrives.
   */
  timed?: boolean;
}

/** Passes a job on and opens its key's window. Those that come while the window is open are `throttled`. */
export function throttle<T>(
  scope: Scope<T>,
  ms: number | undefined,
  { trailing, timed }: ThrottleSettings = {},
): Step<T> {
  if (ms === undefined) return identity;
  return step(scope.tally('throttle'), (pass, output) => {
    let kept = 0;
    const windows: Windows<{ last?: Job<T> | undefined }> = new Windows(
      ms,
      scope.clock,
      ({ last }, key) => {
        if (!last) return;
        last.stopWork();
        windows.open(key, {});
        pass(last);
      },
      () => !scope.closed && (!!timed || kept > 0),
    );
    if (trailing) (scope.flushes ??= []).push((completed) => completed || windows.closeAll());
    output.add(() => windows.closeAll());

    return (job) => {
      if (!timed) windows.closeDue();
      if (job.outcome) return;
      if (job.ticket?.admitted) return pass(job);
      const window = windows.get(job.key);
      if (!window) {
        windows.open(job.key, {});
        pass(job);
        if (timed) windows.setTimer();
        return;
      }
      if (!trailing) return job.settle('throttled');
      const replaced = window.last;
      window.last = job;
      kept++;
      job.work = {
        unsubscribe() {
          if (window.last === job) window.last = undefined;
          if (--kept === 0 && !timed) windows.setTimer();
        },
      };
      job.holdAs('window');
      windows.setTimer();
      replaced?.settle('throttled');
    };
  });
}
