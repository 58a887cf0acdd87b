import { sameState } from './same-value.js';
import { isReal, type EntityState, type StateChangeRecord } from './state.js';

/** Removed entities whose last real state is kept, in case they return. */
const MAX_REMEMBERED = 10_000;

/** Every entity's current state, and the last real one of those that have dropped out. */
export class StateCache {
  readonly #current = new Map<string, EntityState>();
  readonly #beforeDropout = new Map<string, EntityState>();

  constructor(states: Iterable<EntityState> = []) {
    for (const state of states) this.#current.set(state.entityId, state);
  }

  readonly getState = (entityId: string): EntityState | undefined => this.#current.get(entityId);

  readonly getStates = (): EntityState[] => [...this.#current.values()];

  /**
   * Takes a new state, and describes the change. A server that has restarted reports no old state, and
   * then the cache's own is used.
   */
  update(entityId: string, newState: EntityState | null, reported?: EntityState | null): StateChangeRecord {
    const known = this.#current.get(entityId);
    const oldState = reported ?? known ?? null;
    const lastReal = [oldState, known].find(isReal) ?? this.#beforeDropout.get(entityId);

    if (newState) this.#current.set(entityId, newState);
    else this.#current.delete(entityId);
    this.#beforeDropout.delete(entityId);
    if (lastReal && !isReal(newState)) this.#remember(lastReal);

    return {
      entityId,
      oldState,
      newState,
      ...(lastReal && !isReal(oldState) && { lastRealState: lastReal }),
    };
  }

  /** The current state, or for an entity that was removed, its last real one. */
  lastKnown(entityId: string): EntityState | undefined {
    return this.#current.get(entityId) ?? this.#beforeDropout.get(entityId);
  }

  /** Whether `states` come from a server that has restarted, which dates every entity anew. */
  showsRestart(states: readonly EntityState[]): boolean {
    const keptItsDate = ({ entityId, lastChanged }: EntityState): boolean =>
      this.getState(entityId)?.lastChanged === lastChanged;
    return this.#current.size > 0 && !states.some(keptItsDate);
  }

  /**
   * Takes a complete set of states, and describes how it differs. After an outage without a restart the
   * dates can be believed, so a new `lastChanged` is a difference too.
   */
  replace(states: readonly EntityState[], afterOutage = false): StateChangeRecord[] {
    const present = new Set(states.map(({ entityId }) => entityId));
    const changes: StateChangeRecord[] = [];
    for (const state of states) {
      const known = this.getState(state.entityId);
      const cameBack = afterOutage && known?.lastChanged !== state.lastChanged;
      if (sameState(known, state) && !cameBack) this.#current.set(state.entityId, state);
      else changes.push({ ...this.update(state.entityId, state), ...(afterOutage && { late: true }) });
    }
    for (const entityId of this.#current.keys()) {
      if (!present.has(entityId)) changes.push(this.update(entityId, null));
    }
    return changes;
  }

  #remember(state: EntityState): void {
    this.#beforeDropout.set(state.entityId, state);
    if (this.#beforeDropout.size <= this.#current.size + MAX_REMEMBERED) return;
    for (const entityId of this.#beforeDropout.keys()) {
      if (!this.#current.has(entityId)) return void this.#beforeDropout.delete(entityId);
    }
  }
}
