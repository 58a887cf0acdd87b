import { locationRules, type HomeLocation } from '../../apps/home/location.js';
import {
  otherEvent,
  serviceCallEvent,
  type Context,
  type EntityState,
  type StateChange,
} from '../../apps/home/state.js';
import { isObject } from '../../support/check.js';

/** An event of Home Assistant: a state change, which needs the cache, or one that is ready to publish. */
export type WireEvent = { change: StateChange } | { change?: undefined; topic: string; data: unknown };

function text(object: Record<string, unknown>, key: string): string {
  const value = object[key];
  if (typeof value === 'string') return value;
  throw new Error(`"${key}" must be a string`);
}

export function parseContext(wire: unknown): Context | undefined {
  if (!isObject(wire) || typeof wire.id !== 'string') return undefined;
  const orNull = (value: unknown): string | null => (typeof value === 'string' ? value : null);
  return { id: wire.id, parentId: orNull(wire.parent_id), userId: orNull(wire.user_id) };
}

/** Reads the answer to `get_config`. A zone that this runtime does not know is left out. */
export function parseLocation(config: Record<string, unknown>): HomeLocation {
  const told = {
    timeZone: config.time_zone,
    latitude: config.latitude,
    longitude: config.longitude,
    elevation: config.elevation,
  };
  const isUsable = ([key, value]: [string, unknown]): boolean =>
    locationRules[key as keyof HomeLocation][1](value);
  return Object.fromEntries(Object.entries(told).filter(isUsable));
}

export function parseState(wire: unknown): EntityState {
  if (!isObject(wire)) throw new Error('a state must be an object');
  const lastChanged = typeof wire.last_changed === 'string' ? wire.last_changed : '';
  const context = parseContext(wire.context);
  return {
    entityId: text(wire, 'entity_id'),
    state: text(wire, 'state'),
    attributes: isObject(wire.attributes) ? wire.attributes : {},
    lastChanged,
    lastUpdated: typeof wire.last_updated === 'string' ? wire.last_updated : lastChanged,
    ...(context && { context }),
  };
}

function parseChange(data: Record<string, unknown>): StateChange {
  const entityId = text(data, 'entity_id');
  // Only null says that an entity was removed.
  if (data.new_state === undefined) throw new Error('"new_state" is missing');
  const stateIn = (wire: unknown): EntityState | null =>
    wire === null || wire === undefined ? null : parseState({ ...wire, entity_id: entityId });
  return { entityId, oldState: stateIn(data.old_state), newState: stateIn(data.new_state) };
}

/** Reads the `event` of a websocket message. */
export function parseEvent(wire: unknown): WireEvent {
  if (!isObject(wire)) throw new Error('"event" must be an object');
  const type = text(wire, 'event_type');
  const data = isObject(wire.data) ? wire.data : {};
  if (type === 'state_changed') return { change: parseChange(data) };
  const context = parseContext(wire.context);
  if (type !== 'call_service') return otherEvent(type, data, context);
  const serviceData = isObject(data.service_data) ? data.service_data : {};
  return serviceCallEvent(text(data, 'domain'), text(data, 'service'), serviceData, context);
}
