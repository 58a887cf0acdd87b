import type { BusEvent } from '../../bus/index.js';
import type { AttributeChangeOptions, StateChangeEvent } from '../app-bus.js';
import { repeatsOldPress } from '../home/presses.js';
import { sameValue } from '../home/same-value.js';
import { isReal, type EntityState, type StateChange, type StateChangeRecord } from '../home/state.js';

type Wanted = AttributeChangeOptions['changedTo'];
type Conditions = Pick<
  AttributeChangeOptions,
  'changedFrom' | 'changedTo' | 'while' | 'everyTransition' | 'immediate'
>;

/** Decides which changes one listener fires on. It keeps no state: a record holds all that it needs. */
export class ChangeRule {
  readonly attribute: string | undefined;
  readonly #conditions: Conditions;

  /** Without an attribute, the value that is watched is the state. */
  constructor(attribute: string | undefined, conditions: Conditions) {
    this.attribute = attribute;
    this.#conditions = conditions;
  }

  /** The change as the listener sees it: by default, from the last real state. */
  view({ entityId, oldState, newState, lastRealState }: StateChangeRecord): StateChange {
    const from = this.#conditions.everyTransition ? oldState : (lastRealState ?? oldState);
    return { entityId, oldState: from, newState };
  }

  /** A record's event, as the listener sees it. */
  show(event: BusEvent): StateChangeEvent {
    return { ...event, data: this.view(event.data as StateChangeRecord) };
  }

  /** Whether the record is news: of a change in the watched value, or in the result of `while`. */
  changed(record: StateChangeRecord): boolean {
    const { oldState, newState } = this.view(record);
    const { everyTransition, immediate, while: test } = this.#conditions;
    if (!everyTransition) {
      if (!newState || repeatsOldPress(record)) return false;
      // A new entity has not changed. It is news to a listener that asks how things stand.
      if (!oldState && !immediate && !test) return false;
      // Some entities are `unknown` for good, and say all that they have to say in attributes.
      const staysUnknown = oldState?.state === 'unknown' && newState.state === 'unknown';
      if (!isReal(newState) && !staysUnknown) return false;
    }
    return test ? this.#passes(oldState) !== this.#passes(newState) : !this.#sameIn(oldState, newState);
  }

  /** Whether the state changed during an outage, and is now what it was before. */
  leftAndCameBack({ oldState, newState, late }: StateChangeRecord): boolean {
    if (!late || this.attribute !== undefined || !oldState || !this.sees(newState)) return false;
    return oldState.state === newState!.state && oldState.lastChanged !== newState!.lastChanged;
  }

  /** The time since which the watched value has surely been as it is. No attribute has a time of its own. */
  heldSince({ lastChanged, lastUpdated }: EntityState): string {
    const { changedTo, while: wanted = changedTo } = this.#conditions;
    const mayReadAttributes = typeof wanted === 'function' && wanted.length > 1;
    return this.attribute !== undefined || mayReadAttributes ? lastUpdated : lastChanged;
  }

  /** For a record that is news. */
  wants({ oldState, newState }: StateChange): boolean {
    const { changedFrom, changedTo, while: test } = this.#conditions;
    if (test) return this.#passes(newState);
    if (changedFrom !== undefined && !this.hasValue(oldState)) return false;
    return this.#matches(changedFrom, oldState) && this.#matches(changedTo, newState);
  }

  /** For `immediate`, where nothing was changed from. */
  wantsCurrent(state: EntityState): boolean {
    const { changedTo, while: wanted = changedTo } = this.#conditions;
    return this.#valueIn(state) !== undefined && this.sees(state) && this.#matches(wanted, state);
  }

  /** Whether it would have begun a hold that another listener began, with a change or else from the current value. */
  wouldHold(change: StateChange, wasChange: boolean): boolean {
    return wasChange ? this.wants(change) : this.wantsCurrent(change.newState!);
  }

  /** Whether what a hold began with is still so in `current`. A dropout says nothing against it. */
  stillHolds({ newState }: StateChange, current: EntityState | undefined): boolean {
    if (!current || !this.sees(current)) return true;
    return this.#conditions.while ? this.#passes(current) : this.#sameIn(current, newState);
  }

  /** Whether the listener takes it for a value, and not for a dropout. */
  sees(state: EntityState | null): boolean {
    return this.#conditions.everyTransition ? !!state : isReal(state);
  }

  /** An entity that is `unknown` still has attributes. */
  hasValue(state: EntityState | null): boolean {
    return this.sees(state) || (this.attribute !== undefined && state?.state === 'unknown');
  }

  #passes(state: EntityState | null): boolean {
    return this.hasValue(state) && this.#matches(this.#conditions.while, state);
  }

  #sameIn(a: EntityState | null, b: EntityState | null): boolean {
    return sameValue(this.#valueIn(a), this.#valueIn(b));
  }

  #valueIn(state: EntityState | null): unknown {
    const attribute = this.attribute;
    if (!state || attribute === undefined) return state?.state;
    return Object.hasOwn(state.attributes, attribute) ? state.attributes[attribute] : undefined;
  }

  #matches(wanted: Wanted, state: EntityState | null): boolean {
    if (wanted === undefined) return true;
    if (!state) return false;
    const value = this.#valueIn(state);
    if (typeof wanted === 'function') return !!wanted(value, state);
    return [wanted as unknown].flat().some((each) => sameValue(each, value));
  }
}
