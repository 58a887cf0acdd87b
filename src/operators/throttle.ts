import { pipe, type MonoTypeOperatorFunction } from 'rxjs';
import { aBoolean, check, checkOptions, milliseconds } from '../support/check.js';
import { accept } from './steps/accept.js';
import { operate, unwrap } from './steps/operate.js';
import { throttle as throttleJobs } from './steps/throttle.js';
import { rateRules, type RateOptions } from './steps/timed.js';

export interface ThrottleOptions<T> extends RateOptions<T> {
  /** Also emits the last value of a window when that ends, which opens the next. */
  trailing?: boolean | undefined;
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
  return operate<T, T>('throttle', options, (scope) =>
    pipe(
      accept(scope, options, !scope.site),
      throttleJobs(scope, ms, { trailing: options.trailing, timed: !scope.site }),
      unwrap(scope),
    ),
  );
}
