import { isObservable, type Observable } from 'rxjs';
import {
  aBoolean,
  aFunction,
  anObject,
  checkOptions,
  checkRequired,
  milliseconds,
  orNull,
  wholeNumber,
  type Rules,
} from '../../support/check.js';
import { checkRetry, type RetryOptions } from '../../engine/retry.js';
import type { QueueOptions } from '../../engine/slots/line.js';
import { aBackpressure, type Backpressure } from './admit.js';
import { aMode, checkQueueOptions, queueRules, type Mode } from './mode.js';
import type { RateLimit } from './pace.js';

/** The options that `listen` and `bus.on` share, in the order of the pipeline. */
export interface PipelineOptions<T> extends QueueOptions {
  /** What it rejects is not a delivery, and is not counted. */
  where?: ((value: T) => unknown) | undefined;
  /** Gives each key its own mode, debounce, throttle, `keyConcurrency` and `keyRateLimit`. Keys compare as a Map's do. */
  key?: ((value: T) => unknown) | undefined;
  /** `block` (the default) waits for a slot. `drop_newest` drops what arrives while none is free. */
  backpressure?: Backpressure | undefined;
  /** Takes the first admitted value, runs it, and ends. */
  once?: boolean | undefined;
  /** Runs only the latest value, after this long without another. */
  debounceMs?: number | undefined;
  /** Runs a value, then drops the others for this long. */
  throttleMs?: number | undefined;
  /** What happens to a delivery while another is running. The default is `parallel`. */
  mode?: Mode | undefined;
  /** Under `parallel`, the most deliveries of one key that run or ask for a slot. The rest wait in line. */
  keyConcurrency?: number | undefined;
  /** `rateLimit`, for each key on its own. A key that waits holds up no other. */
  keyRateLimit?: RateLimit | undefined;
  /** The most deliveries that run or ask for a slot. The rest wait in line, and do not saturate the bus. */
  concurrency?: number | undefined;
  /** The most handler starts in any window. The rest wait, and hold no slot. */
  rateLimit?: RateLimit | undefined;
  /** While its latest value is true, no handler or retry starts. Deliveries wait in order, with no slot. */
  pauseWhile?: Observable<boolean> | undefined;
  /** Slots of its own, beside the shared ones. They are tried first. */
  reservedSlots?: number | undefined;
  /** How long one attempt may run, or null for no limit. */
  timeoutMs?: number | null | undefined;
  /** Calls a handler again after it fails. A timeout is final. */
  retry?: RetryOptions | undefined;
}

/** Checks the pipeline's options, and the caller's own by `moreRules`. */
export function checkPipelineOptions<Options extends PipelineOptions<never>>(
  call: string,
  options: Options,
  moreRules: Rules<Omit<Options, keyof PipelineOptions<never>>>,
): void {
  const rules: Rules<PipelineOptions<never>> = {
    where: aFunction,
    key: aFunction,
    backpressure: aBackpressure,
    once: aBoolean,
    debounceMs: milliseconds(0),
    throttleMs: milliseconds(0),
    mode: aMode,
    keyConcurrency: wholeNumber(1),
    concurrency: wholeNumber(1),
    ...queueRules,
    keyRateLimit: anObject,
    rateLimit: anObject,
    pauseWhile: ['an Observable', isObservable],
    reservedSlots: wholeNumber(0),
    timeoutMs: orNull(milliseconds(1)),
    retry: anObject,
  };
  checkOptions(call, options, { ...moreRules, ...rules } as Rules<Options>);
  const { mode = 'parallel', keyConcurrency, concurrency, retry } = options;
  checkQueueOptions(call, mode === 'queued' || !!(keyConcurrency ?? concurrency), options);
  if (retry) checkRetry(call, retry);
  for (const name of ['rateLimit', 'keyRateLimit'] as const) {
    const rateRules = { limit: wholeNumber(1), perMs: milliseconds(1) };
    if (options[name]) checkRequired(`${call} ${name}`, options[name], rateRules, 'limit', 'perMs');
  }
  if (keyConcurrency && mode !== 'parallel')
    throw new TypeError(`${call}: keyConcurrency is allowed only with mode 'parallel'`);
  if (options.debounceMs !== undefined && options.throttleMs !== undefined) {
    throw new TypeError(`${call}: debounceMs and throttleMs exclude each other; set one of them`);
  }
}
