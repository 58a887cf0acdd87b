import type { ListenerSummary, Waits } from '../../api-types.js';
import { count, duration, plural } from './format.js';

export type Reason = keyof Waits;

/** What a delivery can wait for, in the order in which it meets them. An option is spelt as it is typed. */
export const reasons: Record<Reason, string> = {
  queued: 'its turn',
  key_concurrency: 'keyConcurrency',
  concurrency: 'concurrency',
  rate_limit: 'rateLimit',
  reader: 'its reader',
  slot: 'a slot',
  retry: 'a retry',
};

/** The most deliveries first. */
export const waitsOf = ({ waiting_for: waits }: ListenerSummary): [Reason, number][] =>
  (Object.entries(waits) as [Reason, number][]).sort(([, a], [, b]) => b - a);

/** The limits that a listener was given, in words. */
export function limitsOf({ options }: ListenerSummary): string[] {
  const { concurrency, key_concurrency, rate_limit, reserved_slots, max_queued } = options;
  return [
    concurrency !== null && `concurrency ${count(concurrency)}`,
    key_concurrency !== null && `keyConcurrency ${count(key_concurrency)}`,
    max_queued !== null && `maxQueued ${count(max_queued)}`,
    rate_limit !== null && `rateLimit ${count(rate_limit.limit)} per ${duration(rate_limit.per_ms)}`,
    reserved_slots > 0 && `reservedSlots ${count(reserved_slots)}`,
  ].filter((text) => text !== false);
}

export function retryText({
  attempts,
  delay_ms: ms,
}: NonNullable<ListenerSummary['options']['retry']>): string {
  const pause = ms === null ? 'pause varies' : ms === 0 ? 'no pause' : `${duration(ms)} apart`;
  return `${plural(attempts, 'attempt')}, ${pause}`;
}
