import type { Bus } from '../../bus/index.js';
import { check, isObject, type Rule } from '../../support/check.js';
import { Feed } from './feed.js';
import { aTable } from './home.js';
import { sameState } from './same-value.js';
import { StateCache } from './state-cache.js';
import { nextState, type EntityState } from './state.js';

/** Starting states by entity id. A number stands for its text. */
export type StartingStates = Record<
  string,
  string | number | { state: string | number; attributes?: Record<string, unknown> }
>;

const anEntityId: Rule = [
  "'domain.name', such as 'light.kitchen'",
  (value) => typeof value === 'string' && /^\w+\.\w+$/.test(value),
];
const aState: Rule = ['a string or a number', (value) => typeof value === 'string' || Number.isFinite(value)];

/** The states of a home that exists only in memory. */
export class LocalHome {
  readonly cache = new StateCache();
  readonly feed: Feed;
  readonly #bus: Bus;

  constructor(bus: Bus, states: StartingStates) {
    this.#bus = bus;
    this.feed = new Feed(bus);
    for (const [entityId, given] of Object.entries(states)) {
      const { state, attributes } = isObject(given) ? given : { state: given, attributes: undefined };
      this.cache.update(entityId, this.#next(entityId, state, attributes));
    }
  }

  /** As in Home Assistant, setting what is already set publishes nothing. */
  setState(entityId: string, state: string | number, attributes?: Record<string, unknown>): void {
    const next = this.#next(entityId, state, attributes);
    if (sameState(this.cache.getState(entityId), next)) return;
    this.feed.publishChange(this.cache.update(entityId, next));
  }

  removeState(entityId: string): void {
    if (this.cache.getState(entityId)) this.feed.publishChange(this.cache.update(entityId, null));
  }

  #next(entityId: string, state: string | number, attributes?: Record<string, unknown>): EntityState {
    check('setState', 'entityId', entityId, anEntityId);
    check('setState', `the state of ${entityId}`, state, aState);
    if (attributes !== undefined) check('setState', 'attributes', attributes, aTable);
    const update = { entityId, state: String(state), attributes: structuredClone(attributes) };
    return nextState(this.cache.getState(entityId), update, this.#bus.scheduler.now());
  }
}
