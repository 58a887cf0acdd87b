import type { Subscription } from 'rxjs';
import type { BusEvent, Handler, ListenerOptions } from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';
import { isObject } from '../../support/check.js';
import type { Agenda } from '../agenda.js';
import type { AttributeChangeOptions, StateChangeEvent } from '../app-bus.js';
import { entityMatcher } from '../home/entity-pattern.js';
import { STATE_CHANGED, type EntityState, type StateChange, type StateChangeRecord } from '../home/state.js';
import type { Logger } from '../logger.js';
import type { Surroundings } from '../surroundings.js';
import { watchCall } from '../watch-call.js';
import { ChangeRule } from './change-rule.js';
import { Holds, type Hold, type ListenerHolds } from './holds.js';
import { StoredHolds } from './stored-holds.js';

export interface ChangeRegistration {
  readonly entityPatterns: readonly string[];
  readonly attribute: string | undefined;
  readonly handler: (event: StateChangeEvent, ctx: Parameters<Handler>[1]) => unknown;
  readonly options: AttributeChangeOptions & { app: string };
}

/** A change that is due for this listener alone, or the error of the predicate that judged it. */
interface Verdict {
  /** Until its delivery has ended. */
  hold?: Hold;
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
  readonly #stored: StoredHolds;
  readonly #verdicts = new WeakMap<object, Verdict>();
  /** Under `immediate`, the entities whose value has been judged. Any other is judged when it first has one. */
  readonly #judged: Set<string> | undefined;
  readonly #hasBroker: boolean;
  #started = false;
  #advised = false;

  constructor(surroundings: Surroundings, registration: ChangeRegistration, agenda: Agenda) {
    const { entityPatterns, attribute, options } = registration;
    const { changedFrom, changedTo, while: test, everyTransition, immediate, forMs, ...rest } = options;
    const { where, key, onError } = rest;
    this.#surroundings = surroundings;
    this.#registration = registration;
    this.#logger = agenda.logger;
    this.#hasBroker = !!internalsOf(surroundings.bus).transport;
    this.#rule = new ChangeRule(attribute, {
      changedFrom,
      changedTo,
      while: test,
      everyTransition,
      immediate,
    });
    this.#stored = new StoredHolds(agenda.storedHolds, surroundings, options.name, this.#rule);
    if (forMs) this.#holds = new Holds(surroundings, forMs, (hold) => this.#complete(hold));
    if (immediate) this.#judged = new Set();

    const busOptions: ListenerOptions = {
      ...rest,
      where: (event) => this.#isDue(event) && (!where || where(this.#rule.show(event))),
      key: (event) => (key ? key(this.#rule.show(event)) : event.topic),
      onError:
        onError && ((error, source) => onError(error, { ...source, event: this.#rule.show(source.event) })),
    };
    this.subscription = surroundings.bus.on(
      entityPatterns.map((pattern) => STATE_CHANGED + pattern),
      (event, ctx) => this.#handle(event, ctx),
      busOptions,
    );
    this.subscription.add(() => this.#holds?.endAll());
  }

  holds(): ListenerHolds {
    const { attribute, options } = this.#registration;
    return { attribute, immediate: !!options.immediate, holds: this.#holds?.all() ?? [] };
  }

  /** Goes on with those holds of the listener that it replaces which it would have begun itself. */
  takeOver({ attribute, holds }: ListenerHolds): void {
    if (attribute !== this.#registration.attribute) return;
    const matches = entityMatcher(this.#registration.entityPatterns);
    for (const hold of holds) {
      const { change, cause } = hold;
      const wanted = (): boolean => this.#rule.wouldHold(change, !!cause);
      if (hold.stage === 'fired' && !this.#holds) continue;
      if (matches(change.entityId) && this.#judge(change, wanted)) this.#begin(hold);
    }
  }

  /** Leaves its open holds to the listener that has its name after a restart. */
  storeHolds(): void {
    for (const hold of this.#holds?.all() ?? []) if (hold.stage === 'open') this.#stored.storeOpen(hold);
  }

  hasMade({ data }: BusEvent): boolean {
    return this.#verdicts.has(data as object);
  }

  /** Goes on with the holds that a restart has interrupted, and makes the `immediate` run if one was asked for. */
  start(): void {
    const { home, onEntityNamed } = this.#surroundings;
    const { entityPatterns, options } = this.#registration;
    for (const pattern of entityPatterns) onEntityNamed?.({ app: options.app, pattern, use: 'listen' });
    this.#started = true;
    if (!this.#judged && !this.#holds) return;
    const matches = entityMatcher(entityPatterns);
    for (const state of home.getStates()) {
      const { entityId } = state;
      if (!matches(entityId)) continue;
      this.#resume(state);
      if (!this.#isFirstValue(state)) continue;
      const change = { entityId, oldState: null, newState: state };
      if (!this.#judge(change, () => this.#rule.wantsCurrent(state))) continue;
      const stage = this.#stored.hasFired(state) ? 'fired' : 'open';
      this.#begin({ change, since: this.#sinceOf(state), stage });
    }
  }

  #isDue(event: BusEvent): boolean {
    const { data } = event;
    if (!isObject(data)) return false;
    const verdict = this.#verdicts.get(data);
    if (verdict?.failure) throw verdict.failure.error;
    if (verdict) return true;

    const record = data as unknown as StateChangeRecord;
    const change = this.#rule.view(record);
    const { entityId, newState } = change;
    const changed = this.#rule.changed(record);
    const hold = this.#holds?.get(entityId);
    if (hold && this.#isOldNews(event, hold)) return false;
    const cameBack = !!this.#holds && this.#rule.leftAndCameBack(record);
    if (changed || cameBack || !newState) this.#holds?.end(entityId);
    if (changed && hold?.stage === 'open') this.#adviseWhile(change);
    if (this.#started && newState) this.#resume(newState);

    const isFirst = this.#started && this.#isFirstValue(newState);
    const wanted = changed && this.#rule.wants(change);
    // Nobody saw what the value came back from, so `changedFrom` can only be met by the hold that it broke.
    const startsAgain = cameBack && (!!hold || this.#registration.options.changedFrom === undefined);
    if (!wanted && !((isFirst || startsAgain) && this.#rule.wantsCurrent(newState!))) return false;
    this.#judged?.add(entityId);
    if (!this.#holds) return true;
    const since = record.late ? this.#sinceOf(newState) : this.#surroundings.clock.now();
    this.#begin({ change, since, cause: wanted ? event : undefined, stage: 'open' });
    return false;
  }

  /** Goes on with a hold that a restart has interrupted, if its value still holds. */
  #resume(state: EntityState): void {
    const open = this.#holds && !this.#holds.get(state.entityId) && this.#stored.takeOpen(state);
    if (!open) return;
    const { change, hasCause, since = this.#sinceOf(state) } = open;
    const goesOn = (): boolean =>
      this.#rule.wouldHold(change, hasCause) && this.#rule.stillHolds(change, state);
    if (this.#judge(change, goesOn)) this.#begin({ change, since, stage: 'open' });
  }

  /** A broker may deliver an old change again. Without one, an earlier time only means that the clock was set. */
  #isOldNews({ id, time }: BusEvent, { cause, stage }: Hold): boolean {
    return this.#hasBroker && !!cause && (id === cause.id || (stage === 'open' && time < cause.time));
  }

  /** Says so once for each entity. */
  #isFirstValue(state: EntityState | null): boolean {
    const judged = this.#judged;
    if (!judged || !state || !this.#rule.sees(state) || judged.has(state.entityId)) return false;
    judged.add(state.entityId);
    return true;
  }

  /** Since when a state has had its value, on the steady clock. If the home does not say, since now. */
  #sinceOf(state: EntityState | null): number {
    const { clock, homeTime } = this.#surroundings;
    const ageMs = state ? homeTime() - Date.parse(this.#rule.heldSince(state)) : 0;
    return clock.now() - (ageMs > 0 ? ageMs : 0);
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
    this.#judged?.add(hold.change.entityId);
    if (this.#holds) this.#holds.begin(hold);
    else this.#complete(hold);
  }

  /** The change that ends a hold may be known, and still on its way through a full bus or a broker. */
  #complete(hold: Hold): void {
    const { change } = hold;
    const current = this.#surroundings.home.getState(change.entityId);
    if (this.#judge(change, () => this.#rule.stillHolds(change, current))) this.#deliver(change, { hold });
    else this.#holds?.end(change.entityId);
  }

  #handle(event: BusEvent, ctx: Parameters<Handler>[1]): unknown {
    const call = (): unknown => this.#registration.handler(this.#rule.show(event), ctx);
    const verdict = this.#verdicts.get(event.data as object);
    const hold = verdict?.hold;
    if (!hold || !this.#holds) return call();
    hold.stage = 'fired';
    return watchCall(call, (succeeded) => {
      if (succeeded) this.#remember(hold);
      else if (verdict.hold) hold.stage = 'due';
    });
  }

  #remember(hold: Hold): void {
    const { entityId, newState } = hold.change;
    if (!this.#judged || !newState) return;
    // The value may have been through a dropout. But once the hold has ended, the current one is another's.
    const current = this.#holds?.get(entityId) === hold && this.#surroundings.home.getState(entityId);
    this.#stored.storeFired(entityId, current || newState);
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
    const data = { ...change };
    this.#verdicts.set(data, verdict);
    internalsOf(this.#surroundings.bus).deliverTo(
      this.subscription,
      STATE_CHANGED + data.entityId,
      data,
      () => {
        if (verdict.hold) verdict.hold.stage = 'fired';
        verdict.hold = undefined;
      },
    );
  }
}
