import { check, isObject } from '../../support/check.js';
import type { BusEvent, EventDetails } from '../events.js';

/** What `connect` and an epic publish. */
export interface Item extends EventDetails {
  topic: string;
  data?: unknown;
}

/**
 * Checks an item, and gives what it says of its event as the options of a publish. An item that was copied from one
 * of its `causes`, as `{ ...event, topic }` is, must not pass for a duplicate of that event or of another copy.
 */
export function optionsOf(
  call: string,
  name: string,
  item: Item,
  causes: readonly BusEvent[] = [],
): EventDetails {
  check(call, name, item, ['{ topic, data }', isObject]);
  const { id, source, time, key, extensions } = item;
  if (id && causes.some((cause) => cause.id === id && cause.time === time)) return { key, extensions };
  return { id, source, time, key, extensions };
}
