import { aFunction, check, checkRequired, milliseconds, wholeNumber, type Rule } from '../support/check.js';
import type { Clock } from '../support/clock.js';
import { jitter } from '../support/jitter.js';
import { synchronous } from '../support/promise-like.js';
import { PermanentError } from './errors.js';

export interface RetryOptions {
  /** How many times the handler may be called, the first included. */
  attempts: number;
  /** The pause between attempts, or a function of the attempt that failed, from 1. The default is 0. */
  delayMs?: number | ((attempt: number, error: unknown) => number) | undefined;
  /** Says whether an error is worth another attempt. The default is every one but a `PermanentError`. */
  when?: ((error: unknown, attempt: number) => boolean) | undefined;
}

const aPause = /* @__PURE__ */ milliseconds(0);

export function checkRetry(call: string, retry: RetryOptions): void {
  const delayMs: Rule = [`${aPause[0]}, or a function`, (value) => aPause[1](value) || aFunction[1](value)];
  checkRequired(`${call} retry`, retry, { attempts: wholeNumber(1), delayMs, when: aFunction }, 'attempts');
}

/** The pause before the next attempt, or nothing if there is to be none. It throws what the policy throws. */
export function retryDelay(
  { attempts, delayMs = 0, when }: RetryOptions,
  attempt: number,
  error: unknown,
): number | undefined {
  if (attempt >= attempts || error instanceof PermanentError) return undefined;
  if (when && !synchronous('retry.when', when(error, attempt))) return undefined;
  const ms = typeof delayMs === 'function' ? delayMs(attempt, error) : delayMs;
  check('retry', 'the result of delayMs', ms, aPause);
  return ms;
}

/**
 * Makes a `delayMs` that doubles with each attempt, from `minMs` up to `maxMs`. Each pause is random within
 * a factor of two, so that deliveries which failed together do not come back together. On the test
 * kit's clock it is the longest of that range, so that a seed repeats its run.
 *
 * @example
 * bus.on('order.placed', charge, { retry: { attempts: 5, delayMs: backoff({ minMs: 100, maxMs: 5000 }) } });
 */
export function backoff(options: { minMs: number; maxMs: number }): (attempt: number) => number {
  checkRequired(
    'backoff',
    options,
    { minMs: milliseconds(1), maxMs: milliseconds(options?.minMs) },
    'minMs',
    'maxMs',
  );
  const range = { ...options };
  return (attempt) => growingDelay(range, attempt);
}

export function growingDelay(
  { minMs, maxMs }: { minMs: number; maxMs: number },
  attempt: number,
  clock?: Clock,
): number {
  const most = Math.min(maxMs, minMs * 2 ** attempt);
  return jitter(Math.max(minMs, most / 2), most, clock);
}
