import { isReal, type EntityState, type StateChange } from '../home/state.js';
import type { Notebook } from '../store/notebook.js';
import type { Surroundings } from '../surroundings.js';
import type { ChangeRule } from './change-rule.js';
import type { Hold } from './holds.js';

/** A hold as it is stored. One that is not `open` has fired. */
export interface StoredHold {
  readonly entityId: string;
  /** Since when the entity had its value, by the home's account. */
  readonly since: string | undefined;
  readonly open?: {
    readonly change: StateChange;
    readonly attribute: string | undefined;
    /** A change began it, and not a look at the current value. */
    readonly hasCause: boolean;
    /** In milliseconds since 1970. */
    readonly beganAt: number;
  };
}

/** A hold that was open when its app stopped. */
export interface InterruptedHold {
  readonly change: StateChange;
  readonly hasCause: boolean;
  /** On the steady clock. It is absent if the entity has changed since, so that the hold may have been broken. */
  readonly since: number | undefined;
}

/**
 * What one listener's holds need after a restart: the open ones, so that they go on, and those that have fired,
 * so that `immediate` does not fire them again. Open ones are stored only when the app stops, which spares the
 * disk a write for each change.
 */
export class StoredHolds {
  readonly #notebook: Notebook<StoredHold>;
  readonly #surroundings: Surroundings;
  readonly #listener: string;
  readonly #rule: ChangeRule;

  constructor(
    notebook: Notebook<StoredHold>,
    surroundings: Surroundings,
    listener: string,
    rule: ChangeRule,
  ) {
    this.#notebook = notebook;
    this.#surroundings = surroundings;
    this.#listener = listener;
    this.#rule = rule;
  }

  storeOpen({ change, cause, since }: Hold): void {
    const { bus, clock, home } = this.#surroundings;
    const { entityId } = change;
    const state = home.getState(entityId);
    const beganAt = bus.scheduler.now() - (clock.now() - since);
    this.#notebook.note(this.#nameOf(entityId), {
      entityId,
      since: state && this.#rule.heldSince(state),
      open: { change, attribute: this.#rule.attribute, hasCause: !!cause, beganAt },
    });
  }

  /** Gives each open hold once, for the first value that its entity has after the restart. */
  takeOpen(state: EntityState): InterruptedHold | undefined {
    const { bus, clock } = this.#surroundings;
    const name = this.#nameOf(state.entityId);
    const { since, open } = this.#notebook.entries.get(name) ?? {};
    if (!open || !this.#rule.hasValue(state)) return undefined;
    this.#notebook.note(name, undefined);
    const { change, attribute, hasCause, beganAt } = open;
    if (attribute !== this.#rule.attribute) return undefined;
    const isUntouched = !!since && since === this.#rule.heldSince(state);
    const ageMs = Math.max(bus.scheduler.now() - beganAt, 0);
    return { change, hasCause, since: isUntouched ? clock.now() - ageMs : undefined };
  }

  storeFired(entityId: string, state: EntityState): void {
    const since = this.#rule.heldSince(state);
    if (since) this.#notebook.note(this.#nameOf(entityId), { entityId, since });
  }

  hasFired(state: EntityState): boolean {
    return this.#notebook.entries.get(this.#nameOf(state.entityId))?.since === this.#rule.heldSince(state);
  }

  #nameOf(entityId: string): string {
    return `${entityId} ${this.#listener}`;
  }
}

/** Call it once an app's listeners have taken the open holds that they want. One whose entity has no value waits. */
export function dropOutdatedHolds(notebook: Notebook<StoredHold>, { home }: Surroundings): void {
  for (const [name, { entityId, since, open }] of notebook.entries) {
    const state = home.getState(entityId) ?? null;
    const isOutdated = open ? isReal(state) : since !== state?.lastChanged && since !== state?.lastUpdated;
    if (isOutdated) notebook.note(name, undefined);
  }
}
