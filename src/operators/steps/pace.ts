import { identity } from 'rxjs';
import type { Scope } from '../../engine/scope.js';
import { WaitGroup } from '../../engine/slots/lending.js';
import { keyedLines, type Line } from '../../engine/slots/line.js';
import { Alarm } from '../../support/alarm.js';
import { List } from '../../support/list.js';
import { step, type Step } from './step.js';

export interface RateLimit {
  /** The most handler starts, retries included, in any window of `perMs`. */
  limit: number;
  perMs: number;
}

/**
 * A line whose places come free by time: one in all, or one for each key. A job takes a place before it asks for
 * a slot, and the time runs only from its start, so jobs that a saturation has held back cannot all start
 * together. There is a timer only while a job waits.
 */
export function pace<T>(
  scope: Scope<T>,
  option: 'rateLimit' | 'keyRateLimit',
  rate: RateLimit | undefined,
): Step<T> {
  if (!rate) return identity;
  scope.group ??= new WaitGroup();
  const tally = scope.tally(option, option);
  return step(tally, (pass) => {
    const { clock } = scope;
    /** The places that started jobs have used. All last equally long, so the first comes free first. */
    const spent = new List<{ line: Line<T>; until: number }>();
    const alarm = new Alarm(clock, expire);
    const lineOf = keyedLines(scope, { width: rate.limit }, pass);

    function setTimer(): void {
      if (spent.first && tally.size > 0) alarm.ringBy(spent.first.value.until);
      else alarm.clear();
    }

    function expire(now: number): void {
      const lines = new Set<Line<T>>();
      while (spent.first && spent.first.value.until <= now) {
        const { line } = spent.shift()!;
        line.release();
        lines.add(line);
      }
      for (const line of lines) line.wake();
      setTimer();
    }

    const spenderOf = (line: Line<T>) => (): void => {
      spent.push({ line, until: clock.now() + rate.perMs });
      setTimer();
    };

    return (job) => {
      // While others wait they go first, and the alarm wakes them.
      if (tally.size === 1 && spent.size > 0) expire(clock.now());
      if (job.outcome) return;
      const line = lineOf(option === 'keyRateLimit' ? job.key : undefined);
      line.spend ??= spenderOf(line);
      line.join(job);
      const place = job.at === tally && job.work;
      if (place) job.work = { unsubscribe: () => place.unsubscribe(), wake: setTimer };
      setTimer();
    };
  });
}
