import type { MonoTypeOperatorFunction } from 'rxjs';
import { debouncer, leaveWindow, type Holder } from '../engine/holding.js';
import { rateRules, timedOperator, type RateOptions, type Timing } from '../engine/timed-operator.js';
import { Windows } from '../engine/windows.js';
import { check, checkOptions, milliseconds } from '../support/check.js';

export interface DebounceOptions<T> extends RateOptions<T> {
  /** Emits at least this often while a key is never quiet. */
  maxWaitMs?: number;
}

/**
 * Emits a value once its key has been quiet for `ms`. Those that it replaced go to `onDrop`.
 *
 * ```text
 * source                          -a-b-c-d------e-|
 * debounce(3)                     ----------d-----(e|)     like debounceTime(3)
 * debounce(3, { maxWaitMs: 5 })   ------c---d-----(e|)
 * ```
 *
 * Completion emits the held values at once. An error or an unsubscribe discards them.
 *
 * @example
 * readings.pipe(debounce(500, { key: (reading) => reading.sensor }));
 */
export function debounce<T>(ms: number, options: DebounceOptions<T> = {}): MonoTypeOperatorFunction<T> {
  check('debounce', 'ms', ms, milliseconds(0));
  checkOptions('debounce', options, { ...rateRules, maxWaitMs: milliseconds(1) });
  const { maxWaitMs } = options;
  return timedOperator('debounce', options, (timing) =>
    maxWaitMs ? withMaxWait(ms, maxWaitMs, timing) : debouncer(ms, timing.clock, timing.pass),
  );
}

/** A burst runs from a key's first value, or its last forced one, for as long as the key is never quiet. */
function withMaxWait<T>(ms: number, maxWaitMs: number, { clock, pass }: Timing<T>): Holder<T> {
  const quiet = debouncer<T>(
    ms,
    clock,
    (job) => {
      bursts.delete(job.key);
      pass(job);
    },
    () => bursts.setTimer(),
  );
  const bursts: Windows<{ lastValueAt: number }> = new Windows(
    maxWaitMs,
    clock,
    (burst, key) => {
      const job = quiet.windows.get(key);
      if (!job) return;
      job.stopWork();
      bursts.open(key, burst);
      leaveWindow(job, pass);
    },
    () => quiet.windows.size > 0,
  );

  return {
    push(job) {
      const now = clock.now();
      quiet.push(job);
      const burst = bursts.get(job.key);
      if (burst && now - burst.lastValueAt <= ms) burst.lastValueAt = now;
      else bursts.open(job.key, { lastValueAt: now });
      bursts.setTimer();
    },
    flush() {
      quiet.flush();
      bursts.closeAll();
    },
  };
}
