import type { BusEvent } from '../../../bus/events.js';
import { PermanentError } from '../../../engine/errors.js';
import { isObject } from '../../../support/check.js';

/** For each event, the one value that stands for it: itself, or a copy that a pipe has made. */
export type StandIns = WeakMap<BusEvent, unknown>;

export const splitError = (): Error =>
  new PermanentError('inbox.once: the pipe made several values of one event. Split it in the handler');

/**
 * The items of a handler's value, each with the event that it stands for. Anything else has no identity of
 * its own to record, and a second part of one event would be skipped as a duplicate.
 */
export function eventsIn(
  value: unknown,
  events: readonly BusEvent[],
  standIns: StandIns,
): Map<unknown, BusEvent> {
  const byId = new Map<unknown, BusEvent[]>();
  for (const event of events) byId.set(event.id, [...(byId.get(event.id) ?? []), event]);
  const items: unknown[] = Array.isArray(value) ? value : [value];
  const isEvent = (item: unknown): item is BusEvent =>
    isObject(item) && byId.has(item.id) && typeof item.topic === 'string';
  if (items.length === 0 || !items.every(isEvent)) {
    throw new PermanentError(
      'inbox.once: the pipe must hand over events, or a batch of them. Take their data in the handler',
    );
  }

  function originalOf(item: BusEvent): BusEvent {
    const namesakes = byId.get(item.id)!;
    const free = namesakes.filter((event) => !standIns.has(event));
    const original =
      namesakes.find((event) => standIns.get(event) === item) ??
      free.find(({ source }) => source === item.source) ??
      free[0];
    if (original) {
      standIns.set(original, item);
      return original;
    }
    // This fails the earlier part too, unless its handler has begun.
    for (const event of namesakes) standIns.set(event, undefined);
    throw splitError();
  }
  return new Map(items.map((item) => [item, originalOf(item)]));
}
