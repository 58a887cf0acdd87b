import { check, isObject } from '../../support/check.js';
import type { EventDetails } from '../events.js';

/** What `connect` and an epic publish. */
export interface Item extends EventDetails {
  topic: string;
  data?: unknown;
}

/** Checks an item, and gives what it says of its event as the options of a publish. */
export function optionsOf(call: string, name: string, item: Item): EventDetails {
  check(call, name, item, ['{ topic, data }', isObject]);
  const { id, source, time, key, extensions } = item;
  return { id, source, time, key, extensions };
}
