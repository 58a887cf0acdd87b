import type { EntityState, ServiceCallRecord } from './state.js';

const FIXED_STATES = new Map([
  ['lock', 'locked'],
  ['unlock', 'unlocked'],
  ['open_cover', 'open'],
  ['close_cover', 'closed'],
  ['open_valve', 'open'],
  ['close_valve', 'closed'],
]);

/** The key of the service's data that holds the new state. */
const GIVEN_STATES = new Map([
  ['set_value', 'value'],
  ['select_option', 'option'],
  ['set_hvac_mode', 'hvac_mode'],
]);

const OPPOSITES = new Map([
  ['on', 'off'],
  ['off', 'on'],
  ['open', 'closed'],
  ['closed', 'open'],
]);

/** The state in which a common service leaves an entity, if it has one to change. */
export function stateAfter(
  { service, serviceData }: ServiceCallRecord,
  before: EntityState,
): string | undefined {
  const { state } = before;
  if (state === 'unavailable') return undefined;
  if (service === 'toggle') return OPPOSITES.get(state);
  // A scene or a speaker has `turn_on` too, but no state that follows from it.
  if (/^turn_(on|off)$/.test(service)) return /^(on|off)$/.test(state) ? service.slice(5) : undefined;
  const given = serviceData[GIVEN_STATES.get(service) ?? ''];
  return typeof given === 'string' || typeof given === 'number' ? String(given) : FIXED_STATES.get(service);
}
