import type { Subscription } from 'rxjs';
import type { BusEvent, Handler, ListenerOptions } from '../bus/index.js';
import { internalsOf } from '../bus/internals.js';
import { isObject } from '../support/check.js';
import type { AttributeChangeOptions, StateChangeEvent } from './app-bus.js';
import { ChangeRule } from './change-rule.js';
import { Holds, type Hold } from './holds.js';
import { entityMatcher } from './home/entity-pattern.js';
import { STATE_CHANGED, type StateChange, type StateChangeRecord } from './home/state.js';
import type { Logger } from './logger.js';
import type { Surroundings } from './surroundings.js';

export interface ChangeRegistration {
  readonly entityPattern: string;
  readonly attribute: string | undefined;
  readonly handler: (event: StateChangeEvent, ctx: Parameters<Handler>[1]) => unknown;
  readonly options: AttributeChangeOptions & { app: string };
}

/** The holds that were open when a listener was replaced. */
export interface OpenHolds {
  readonly attribute: string | undefined;
  readonly holds: readonly Hold[];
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
  readonly #logger: Logger;
  readonly #rule: ChangeRule;
  readonly #holds: Holds | undefined;
  readonly #verdicts = new WeakMap<object, Verdict>();
  /** Entities that changed before the `immediate` run, which would only repeat their news. */
  #alreadyTold: Set<string> | undefined;
  #advised = false;

  constructor(surroundings: Surroundings, registration: ChangeRegistration, logger: Logger) {
    const { entityPattern, attribute, handler, options } = registration;
    const { changedFrom, changedTo, while: test, everyTransition, immediate, forMs, ...rest } = options;
    const { where, key, onError } = rest;
    this.#surroundings = surroundings;
    this.#registration = registration;
    this.#logger = logger;
    this.#rule = new ChangeRule(attribute, { changedFrom, changedTo, while: test, everyTransition });
    if (forMs) this.#holds = new Holds(surroundings, forMs, (change) => this.#completeHold(change));
    if (immediate) this.#alreadyTold = new Set();

    const busOptions: ListenerOptions = {
      ...rest,
      where: (event) => this.#isDue(event) && (!where || where(this.#rule.show(event))),
      key: (event) => (key ? key(this.#rule.show(event)) : event.topic),
      onError:
        onError && ((error, source) => onError(error, { ...source, event: this.#rule.show(source.event) })),
    };
    this.subscription = surroundings.bus.on(
      STATE_CHANGED + entityPattern,
      (event, ctx) => handler(this.#rule.show(event), ctx),
      busOptions,
    );
    this.subscription.add(() => this.#holds?.endAll());
  }

  openHolds(): OpenHolds {
    return { attribute: this.#registration.attribute, holds: this.#holds?.all() ?? [] };
  }

  /** Goes on with those holds of the listener that it replaces which it would have begun itself. */
  takeOver({ attribute, holds }: OpenHolds): void {
    if (attribute !== this.#registration.attribute) return;
    const matches = entityMatcher(this.#registration.entityPattern);
    for (const hold of holds) {
      const { change, cause } = hold;
      const wanted = (): boolean =>
        cause ? this.#rule.wants(change) : this.#rule.wantsCurrent(change.newState!);
      if (matches(change.entityId) && this.#judge(change, wanted)) this.#begin(hold);
    }
  }

  /** Makes the `immediate` run, if one was asked for. */
  start(): void {
    const { home, clock, onEntityNamed } = this.#surroundings;
    const { entityPattern: pattern, options } = this.#registration;
    onEntityNamed?.({ app: options.app, pattern, use: 'listen' });
    const alreadyTold = this.#alreadyTold;
    if (!alreadyTold) return;
    const matches = entityMatcher(pattern);
    for (const state of home.getStates()) {
      const change = { entityId: state.entityId, oldState: null, newState: state };
      if (!matches(state.entityId) || alreadyTold.has(state.entityId)) continue;
      if (!this.#judge(change, () => this.#rule.wantsCurrent(state))) continue;
      this.#begin({ change, since: clock.now() });
    }
    this.#alreadyTold = undefined;
  }

  #isDue(event: BusEvent): boolean {
    const { data } = event;
    if (!isObject(data)) return false;
    const verdict = this.#verdicts.get(data);
    if (verdict?.failure) throw verdict.failure.error;
    if (verdict) return true;

    const record = data as unknown as StateChangeRecord;
    const change = this.#rule.view(record);
    const changed = this.#rule.changed(record);
    const hold = this.#holds?.get(change.entityId);
    // A broker may deliver an old change again, which says nothing of the hold.
    if (hold?.cause && (event.id === hold.cause.id || event.time < hold.cause.time)) return false;
    if (changed || !change.newState) this.#holds?.end(change.entityId);
    if (changed && hold) this.#adviseWhile(change);
    if (!changed || !this.#rule.wants(change)) return false;
    this.#alreadyTold?.add(change.entityId);
    if (!this.#holds) return true;
    this.#begin({ change, since: this.#surroundings.clock.now(), cause: event });
    return false;
  }

  /** A hold on a moving number never completes, and nothing else would tell. */
  #adviseWhile({ newState }: StateChange): void {
    const { name, changedTo } = this.#registration.options;
    if (this.#advised || typeof changedTo !== 'function' || !newState) return;
    if (!this.#rule.wantsCurrent(newState)) return;
    this.#advised = true;
    this.#logger.warn(
      `'${name}' lost its forMs hold to a new value that also passes changedTo. ` +
        'To hold through such changes, give the test as `while`',
    );
  }

  /** With no `forMs`, there is nothing to wait for. */
  #begin(hold: Hold): void {
    if (this.subscription.closed) return;
    this.#alreadyTold?.add(hold.change.entityId);
    if (this.#holds) this.#holds.begin(hold);
    else this.#completeHold(hold.change);
  }

  /** The change that ends a hold may be known, and still on its way through a full bus or a broker. */
  #completeHold(change: StateChange): void {
    const current = this.#surroundings.home.getState(change.entityId);
    if (this.#judge(change, () => this.#rule.stillHolds(change, current))) this.#deliver(change, {});
  }

  /** Runs a user's test outside the pipeline. If it throws, that is a failed delivery all the same. */
  #judge(change: StateChange, test: () => boolean): boolean {
    try {
      return test();
    } catch (error) {
      this.#deliver(change, { failure: { error } });
      return false;
    }
  }

  #deliver(change: StateChange, verdict: Verdict): void {
    this.#verdicts.set(change, verdict);
    internalsOf(this.#surroundings.bus).deliverTo(this.subscription, STATE_CHANGED + change.entityId, change);
  }
}
