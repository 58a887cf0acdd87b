import { noop, Subscription } from 'rxjs';
import type { BusEvent } from '../bus/index.js';
import type { StateChange } from './home/state.js';
import type { Surroundings } from './surroundings.js';

/** A change that has to last before its listener fires. */
export interface Hold {
  readonly change: StateChange;
  /** On the steady clock. */
  readonly since: number;
  /** The event that began it, unless `immediate` did. */
  readonly cause?: BusEvent;
}

/** The open `forMs` holds of one listener, one for each entity at most. */
export class Holds {
  readonly #open = new Map<string, Hold & { life: Subscription }>();
  readonly #surroundings: Surroundings;
  readonly #forMs: number;
  readonly #onDue: (change: StateChange) => void;

  constructor(surroundings: Surroundings, forMs: number, onDue: (change: StateChange) => void) {
    this.#surroundings = surroundings;
    this.#forMs = forMs;
    this.#onDue = onDue;
  }

  get(entityId: string): Hold | undefined {
    return this.#open.get(entityId);
  }

  all(): Hold[] {
    return [...this.#open.values()];
  }

  begin(hold: Hold): void {
    const { clock, home, timers } = this.#surroundings;
    const { entityId } = hold.change;
    this.end(entityId);
    const life = new Subscription(() => this.#open.delete(entityId));
    this.#open.set(entityId, { ...hold, life });
    const complete = (): void => {
      if (life.closed) return;
      life.unsubscribe();
      this.#onDue(hold.change);
    };
    // During an outage nobody knows whether the value has held, so the verdict waits for the states.
    const onTime = (): void => {
      const syncing = home.whenSynced?.();
      if (syncing) syncing.then(complete, noop);
      else complete();
    };
    life.add(clock.scheduler.schedule(onTime, Math.max(hold.since + this.#forMs - clock.now(), 0)));
    timers.add(life);
  }

  end(entityId: string): void {
    this.#open.get(entityId)?.life.unsubscribe();
  }

  endAll(): void {
    for (const entityId of this.#open.keys()) this.end(entityId);
  }
}
