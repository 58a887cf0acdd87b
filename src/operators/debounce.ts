import { pipe, type MonoTypeOperatorFunction } from 'rxjs';
import { check, checkOptions, milliseconds } from '../support/check.js';
import { accept } from './steps/accept.js';
import { debounce as debounceJobs } from './steps/debounce.js';
import { operate, unwrap } from './steps/operate.js';
import { rateRules, type RateOptions } from './steps/timed.js';

export interface DebounceOptions<T> extends RateOptions<T> {
  /** Emits at least this often while a key is never quiet. */
  maxWaitMs?: number | undefined;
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
  return operate<T, T>('debounce', options, (scope) =>
    pipe(accept(scope, options, !scope.site), debounceJobs(scope, ms, options.maxWaitMs), unwrap(scope)),
  );
}
