import { noop, type MonoTypeOperatorFunction } from 'rxjs';
import { hold, leaveWindow, throttler, type Holder, type ThrottleWindow } from '../engine/holding.js';
import { rateRules, timedOperator, type RateOptions, type Timing } from '../engine/timed-operator.js';
import { Windows } from '../engine/windows.js';
import { aBoolean, check, checkOptions, milliseconds } from '../support/check.js';

export interface ThrottleOptions<T> extends RateOptions<T> {
  /** Also emits the last value of a window when that ends, which opens the next. */
  trailing?: boolean;
}

/**
 * Emits a value, then sends the others with its key to `onDrop` for `ms`.
 *
 * ```text
 * source                            -a-bc---d-----|
 * throttle(4)                       -a------d-----|     like throttleTime(4)
 * throttle(4, { trailing: true })   -a---c---d----|     like throttleTime with leading and trailing
 * ```
 *
 * Completion waits for the windows that hold a value. An error or an unsubscribe discards those values.
 *
 * @example
 * prices.pipe(throttle(250, { trailing: true, key: (price) => price.symbol }));
 */
export function throttle<T>(ms: number, options: ThrottleOptions<T> = {}): MonoTypeOperatorFunction<T> {
  check('throttle', 'ms', ms, milliseconds(0));
  checkOptions('throttle', options, { ...rateRules, trailing: aBoolean });
  return timedOperator('throttle', options, (timing) => throttleWindows(ms, !!options.trailing, timing));
}

function throttleWindows<T>(ms: number, trailing: boolean, { scope, clock, pass }: Timing<T>): Holder<T> {
  // An idle bus must hold no timer, so in a flow there is one only while a value is held.
  const timed = !scope.stage;
  let held = 0;
  const windows: Windows<ThrottleWindow<T>> = new Windows(
    ms,
    clock,
    ({ last }, key) => {
      if (!last) return;
      last.stopWork();
      windows.open(key, {});
      leaveWindow(last, pass);
    },
    () => !scope.closed && (timed || held > 0),
  );

  const push = throttler<T>(windows, timed, pass, (job, window) => {
    if (!trailing) return job.settle('throttled');
    const replaced = window.last;
    window.last = job;
    held++;
    hold(job, 'window', {
      unsubscribe() {
        if (window.last === job) window.last = undefined;
        if (--held === 0 && !timed) windows.setTimer();
      },
    });
    windows.setTimer();
    replaced?.settle('throttled');
  });

  return { push, flush: () => (trailing || scope.closed) && windows.closeAll(), complete: noop };
}
