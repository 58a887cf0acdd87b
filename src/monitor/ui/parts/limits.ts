import type { ListenerSummary, Waits } from '../../api-types.js';
import { count, duration, plural } from './format.js';

export type Reason = keyof Waits;

/** What a delivery can wait for, in the order in which it meets them. An option is spelt as it is typed. */
export const reasons: Record<Reason, string> = {
  pipe: 'its pipe',
  queued: 'its turn',
  key_concurrency: 'keyConcurrency',
  key_rate_limit: 'keyRateLimit',
  concurrency: 'concurrency',
  rate_limit: 'rateLimit',
  pause: 'pauseWhile',
  reader: 'its reader',
  slot: 'a slot',
  retry: 'a retry',
};

/** The last that it meets first, because the others may only be waiting behind that. */
export const reasonsOf = ({ waiting_for: waits }: ListenerSummary): Reason[] =>
  (Object.keys(reasons) as Reason[]).filter((reason) => waits[reason]).reverse();

export const rateText = ({
  limit,
  per_ms: ms,
}: NonNullable<ListenerSummary['options']['rate_limit']>): string => `${count(limit)} per ${duration(ms)}`;

/** The limits that a listener was given, in words. */
export function limitsOf({ options }: ListenerSummary): string[] {
  const { concurrency, key_concurrency, rate_limit, key_rate_limit, reserved_slots, max_queued } = options;
  return [
    concurrency !== null && `concurrency ${count(concurrency)}`,
    key_concurrency !== null && `keyConcurrency ${count(key_concurrency)}`,
    max_queued !== null && `maxQueued ${count(max_queued)}`,
    rate_limit !== null && `rateLimit ${rateText(rate_limit)}`,
    key_rate_limit !== null && `keyRateLimit ${rateText(key_rate_limit)}`,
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
