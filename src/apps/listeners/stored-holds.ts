import { isReal, type StateChange } from '../home/state.js';
import type { Notebook } from '../store/notebook.js';
import type { Surroundings } from '../surroundings.js';

/** A hold that had not reached its time when its app stopped. */
export interface OpenHold {
  readonly change: StateChange;
  readonly attribute: string | undefined;
  /** A change began it, and not a look at the current value. */
  readonly hasCause: boolean;
  /** In milliseconds since 1970. */
  readonly beganAt: number;
}

/** A hold as it is stored. One that is not `open` has fired. */
export interface StoredHold {
  readonly entityId: string;
  /** Since when the entity had its value, by the home's account. */
  readonly since: string | undefined;
  readonly open?: OpenHold;
}

/**
 * What an app's holds need after a restart: the open ones, so that they go on, and those that have fired,
 * so that `immediate` does not fire them again. Open ones are stored only when the app stops, which spares the
 * disk a write for each change.
 */
export class StoredHolds {
  readonly #notebook: Notebook<StoredHold>;
  readonly #home: Surroundings['home'];

  constructor(notebook: Notebook<StoredHold>, home: Surroundings['home']) {
    this.#notebook = notebook;
    this.#home = home;
  }

  get(listener: string, entityId: string): StoredHold | undefined {
    return this.#notebook.entries.get(nameOf(listener, entityId));
  }

  set(listener: string, hold: StoredHold): void {
    this.#notebook.note(nameOf(listener, hold.entityId), hold);
  }

  delete(listener: string, entityId: string): void {
    this.#notebook.note(nameOf(listener, entityId), undefined);
  }

  /** Call it once the listeners have taken up the open holds that they want. One whose entity has no value waits. */
  dropOutdated(): void {
    for (const [name, { entityId, since, open }] of this.#notebook.entries) {
      const state = this.#home.getState(entityId) ?? null;
      const isOutdated = open ? isReal(state) : since !== state?.lastChanged && since !== state?.lastUpdated;
      if (isOutdated) this.#notebook.note(name, undefined);
    }
  }
}

const nameOf = (listener: string, entityId: string): string => `${entityId} ${listener}`;
