import type { EntityState, StateChangeRecord } from './state.js';

/** Entities whose state is the time at which they last fired, were pressed or were used. */
const PRESS_DOMAINS = /^(event|button|input_button|scene|notify|tts|stt|conversation|wake_word)\./;

/** A press that is reported later than this is history, on which nobody wants a door to open. */
const MAX_DELAY_MS = 10_000;

/** NaN for any other entity, and for a state that is no time. Every comparison with that is false. */
const pressedAt = (entityId: string, state: EntityState | null | undefined): number =>
  state && PRESS_DOMAINS.test(entityId) && /^\d{4}-/.test(state.state) ? Date.parse(state.state) : NaN;

/** Whether a button only tells again of an earlier press, as it does when it returns from a dropout. */
export function repeatsOldPress({ entityId, oldState, newState, lastRealState }: StateChangeRecord): boolean {
  const pressed = pressedAt(entityId, newState);
  if (Number.isNaN(pressed)) return false;
  if (pressed < pressedAt(entityId, lastRealState ?? oldState)) return true;
  if (oldState && oldState.state !== 'unavailable') return false;
  // The press itself may be what woke the device.
  const sinceDropout = !(pressed < Date.parse(oldState?.lastChanged ?? ''));
  return !(sinceDropout && Math.abs(Date.parse(newState!.lastChanged) - pressed) <= MAX_DELAY_MS);
}

/** Whether a change that is found at `now`, after an outage, is a press that is too old to act on. */
export const isLatePress = ({ entityId, newState }: StateChangeRecord, now: number): boolean =>
  now - pressedAt(entityId, newState) > MAX_DELAY_MS;
