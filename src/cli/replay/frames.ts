import { parseEvent, parseLocation, parseState } from '../../adapters/home-assistant/wire.js';
import type { HomeLocation } from '../../apps/home/location.js';
import { StateCache } from '../../apps/home/state-cache.js';
import { STATE_CHANGED, type EntityState, type StateChangeRecord } from '../../apps/home/state.js';
import { isObject } from '../../support/check.js';
import type { RecordedEvent } from './recording.js';
import { parseJsonTime } from './times.js';

type Frame = Record<string, unknown>;

const TYPES =
  /^(event|result|ping|pong|auth(_required|_ok|_invalid)?|get_\w+|(un)?subscribe_\w+|call_service|supported_features)$/;

/** Whether a line is a websocket message, in either direction. */
export const isFrame = (line: unknown): line is Frame =>
  isObject(line) && !('topic' in line) && typeof line.type === 'string' && TYPES.test(line.type);

const isSnapshot = (result: unknown): result is unknown[] =>
  Array.isArray(result) && isObject(result[0]) && 'entity_id' in result[0] && 'state' in result[0];

/** Such an event has states that were added (`a`), changed (`c`) or removed (`r`), in a short form. */
const isOfSubscribeEntities = (event: unknown): boolean =>
  isObject(event) && !('event_type' in event) && ['a', 'c', 'r'].some((key) => key in event);

const asEvent = (data: StateChangeRecord, time?: number): RecordedEvent => ({
  topic: STATE_CHANGED + data.entityId,
  data,
  time,
});

/** Turns recorded websocket messages into the events that the adapter would have published. */
export class Frames {
  /** The answer to a `get_states` that came before any event. */
  startingStates: EntityState[] = [];
  /** From an answer to `get_config`. */
  location: HomeLocation | undefined;
  readonly #cache = new StateCache();
  #begun = false;
  #refusedEntities = false;

  read(frame: Frame): RecordedEvent[] {
    if (frame.type === 'event' && isOfSubscribeEntities(frame.event)) return this.#refuseEntities();
    if (frame.type === 'event') return [this.#readEvent(frame.event)];
    if (isObject(frame.result) && 'time_zone' in frame.result) this.location = parseLocation(frame.result);
    if (frame.type !== 'result' || !isSnapshot(frame.result)) return [];
    const states = frame.result.map(parseState);
    const changes = this.#cache.replace(states);
    if (this.#begun) return changes.map((change) => asEvent(change));
    this.startingStates = states;
    return [];
  }

  #refuseEntities(): never[] {
    if (this.#refusedEntities) return [];
    this.#refusedEntities = true;
    throw new Error(
      'frames of subscribe_entities are not supported, and all of them are skipped. ' +
        'Record the answers to subscribe_events and get_states, or download a history',
    );
  }

  #readEvent(wire: unknown): RecordedEvent {
    const event = parseEvent(wire);
    const time = parseJsonTime('time_fired', (wire as Frame).time_fired);
    this.#begun = true;
    if (!event.change) return { topic: event.topic, data: event.data, time };
    const { entityId, newState, oldState } = event.change;
    return asEvent(this.#cache.update(entityId, newState, oldState), time);
  }
}
