import { aBackpressure, type Backpressure } from './admit.js';
import { aMode, checkQueueOptions, queueRules, type Mode, type QueueOptions } from './overlap.js';
import {
  aBoolean,
  aFunction,
  check,
  checkOptions,
  isObject,
  milliseconds,
  orNull,
  wholeNumber,
  type Rules,
} from '../support/check.js';

export interface RetryOptions {
  /** How many times the handler may be called, the first included. */
  attempts: number;
  /** The pause between attempts. The default is 0. */
  delayMs?: number;
}

/** The options that `listen` and `bus.on` share, in the order of the pipeline. */
export interface PipelineOptions<T> extends QueueOptions {
  /** What it rejects is not a delivery, and is not counted. */
  where?: (value: T) => unknown;
  /** Gives each key its own mode, debounce and throttle. Keys compare as a Map's do. */
  key?: (value: T) => unknown;
  /** `block` (the default) waits for a slot. `drop_newest` drops what arrives while none is free. */
  backpressure?: Backpressure;
  /** Takes the first admitted value, runs it, and ends. */
  once?: boolean;
  /** Runs only the latest value, after this long without another. */
  debounceMs?: number;
  /** Runs a value, then drops the others for this long. */
  throttleMs?: number;
  /** What happens to a delivery while another is running. The default is `parallel`. */
  mode?: Mode;
  /** How long one attempt may run, or null for no limit. */
  timeoutMs?: number | null;
  /** Calls a handler again after it fails. A timeout is final. */
  retry?: RetryOptions;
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
    ...queueRules,
    timeoutMs: orNull(milliseconds(1)),
    retry: ['{ attempts, delayMs }', isObject],
  };
  checkOptions(call, options, { ...moreRules, ...rules } as Rules<Options>);
  checkQueueOptions(call, options.mode, options);
  if (options.retry) {
    checkOptions(`${call} retry`, options.retry, { attempts: wholeNumber(1), delayMs: milliseconds(0) });
    check(`${call} retry`, 'attempts', options.retry.attempts, wholeNumber(1));
  }
  if (options.debounceMs !== undefined && options.throttleMs !== undefined) {
    throw new TypeError(`${call}: debounceMs and throttleMs exclude each other; set one of them`);
  }
}
