import type { Subscription } from 'rxjs';
import type { Bus, BusEvent, Handler, ListenerOptions } from '../bus/index.js';
import { internalsOf } from '../bus/internals.js';
import { WildcardIndex } from '../bus/routing/wildcard-index.js';
import { isObject } from '../support/check.js';
import type { AttributeChangeOptions, StateChangeEvent } from './app-bus.js';
import { ChangeRule } from './change-rule.js';
import type { Home } from './home/home.js';
import { STATE_CHANGED, type EntityState, type StateChange, type StateChangeRecord } from './home/state.js';

export interface ChangeRegistration {
  readonly entityPattern: string;
  readonly attribute: string | undefined;
  readonly handler: (event: StateChangeEvent, ctx: Parameters<Handler>[1]) => unknown;
  readonly options: AttributeChangeOptions & { app: string };
}

/** What a listener needs of its host. */
export interface Surroundings {
  readonly bus: Bus;
  readonly home: Home;
  /** Once it is closed, so is every `forMs` hold, and no more begin. */
  readonly holds: Subscription;
}

/** A change that is due for this listener alone, or the error of the predicate that judged it. */
interface Verdict {
  readonly failure?: { error: unknown };
}

/**
 * One ordinary listener of the bus, whose `where` is the rule for changes. A completed hold and an
 * `immediate` run enter its pipeline from the side, so that every option applies to them too.
 */
export class ChangeListener {
  readonly subscription: Subscription;
  readonly #surroundings: Surroundings;
  readonly #registration: ChangeRegistration;
  readonly #rule: ChangeRule;
  readonly #holds = new Map<string, { timer: Subscription; cause?: BusEvent }>();
  readonly #verdicts = new WeakMap<object, Verdict>();
  /** Entities that changed before the `immediate` run, which would only repeat their news. */
  #alreadyTold: Set<string> | undefined;

  constructor(surroundings: Surroundings, registration: ChangeRegistration) {
    const { entityPattern, attribute, handler, options } = registration;
    const { changedFrom, changedTo, everyTransition, immediate, forMs: _forMs, ...rest } = options;
    const { where, key, onError } = rest;
    this.#surroundings = surroundings;
    this.#registration = registration;
    this.#rule = new ChangeRule(attribute, { changedFrom, changedTo, everyTransition });
    if (immediate) this.#alreadyTold = new Set();

    const busOptions: ListenerOptions = {
      ...rest,
      where: (event) => this.#isDue(event) && (!where || where(this.#shown(event))),
      key: (event) => (key ? key(this.#shown(event)) : event.topic),
      onError:
        onError && ((error, source) => onError(error, { ...source, event: this.#shown(source.event) })),
    };
    this.subscription = surroundings.bus.on(
      STATE_CHANGED + entityPattern,
      (event, ctx) => handler(this.#shown(event), ctx),
      busOptions,
    );
    this.subscription.add(() => this.#holds.forEach(({ timer }) => timer.unsubscribe()));
  }

  /** Makes the `immediate` run, if one was asked for. */
  start(): void {
    const alreadyTold = this.#alreadyTold;
    if (!alreadyTold) return;
    const { home } = this.#surroundings;
    const pattern = new WildcardIndex<true>();
    pattern.add(this.#registration.entityPattern, true);
    for (const state of home.getStates()) {
      if (pattern.match(state.entityId).length > 0 && !alreadyTold.has(state.entityId)) this.#runWith(state);
    }
    this.#alreadyTold = undefined;
  }

  #runWith(state: EntityState): void {
    const change = { entityId: state.entityId, oldState: null, newState: state };
    try {
      if (!this.#rule.wantsCurrent(state)) return;
    } catch (error) {
      return this.#deliver(change, { failure: { error } });
    }
    if (this.#registration.options.forMs) this.#hold(change);
    else this.#deliver(change, {});
  }

  #isDue(event: BusEvent): boolean {
    const { data } = event;
    if (!isObject(data)) return false;
    const verdict = this.#verdicts.get(data);
    if (verdict?.failure) throw verdict.failure.error;
    if (verdict) return true;

    const change = this.#rule.view(data as unknown as StateChangeRecord);
    const changed = this.#rule.changed(change);
    const { timer, cause } = this.#holds.get(change.entityId) ?? {};
    // A broker may deliver an old change again, which says nothing of the hold.
    if (cause && (event.id === cause.id || event.time < cause.time)) return false;
    if (changed || !change.newState) timer?.unsubscribe();
    if (!changed || !this.#rule.wants(change)) return false;
    this.#alreadyTold?.add(change.entityId);
    if (!this.#registration.options.forMs) return true;
    this.#hold(change, event);
    return false;
  }

  #hold(change: StateChange, cause?: BusEvent): void {
    const { bus, home, holds } = this.#surroundings;
    const { entityId } = change;
    if (holds.closed || this.subscription.closed) return;
    const hold = bus.scheduler.schedule(() => {
      hold.unsubscribe();
      // The change that ends this hold may be known, and still on its way through a full bus or a broker.
      const current = home.getState(entityId);
      if (!this.#rule.sees(current) || this.#rule.sameIn(current, change.newState)) this.#deliver(change, {});
    }, this.#registration.options.forMs);
    this.#holds.set(entityId, { timer: hold, cause });
    hold.add(() => this.#holds.delete(entityId));
    holds.add(hold);
  }

  #deliver(change: StateChange, verdict: Verdict): void {
    this.#verdicts.set(change, verdict);
    internalsOf(this.#surroundings.bus).deliverTo(this.subscription, STATE_CHANGED + change.entityId, change);
  }

  #shown({ topic, data, id, time, extensions }: BusEvent): StateChangeEvent {
    const change = this.#rule.view(data as StateChangeRecord);
    return { topic, data: change, id, time, ...(extensions && { extensions }) };
  }
}
