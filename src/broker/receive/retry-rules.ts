import { PermanentError } from '../../engine/errors.js';
import type { Clock } from '../../support/clock.js';
import { backoff } from '../connection/backoff.js';
import type { RetryLimits } from '../options.js';

/** The pause after the nth failure of an event. There is none if it is time for a dead letter. */
export function retryDelay(
  failures: number,
  error: unknown,
  { maxDeliveries, redeliveryDelayMs, maxRedeliveryDelayMs }: RetryLimits,
  clock?: Clock,
): number | undefined {
  if (failures >= maxDeliveries || error instanceof PermanentError) return undefined;
  return backoff(failures, redeliveryDelayMs, maxRedeliveryDelayMs, clock);
}
