import { noop, Subscription } from 'rxjs';
import type { BusEvent } from '../../bus/index.js';
import type { StateChange } from '../home/state.js';
import type { Surroundings } from '../surroundings.js';

/** A change that has to last before its listener fires. */
export interface Hold {
  readonly change: StateChange;
  /** On the steady clock. */
  readonly since: number;
  /** The event that began it, unless it began from the current value. */
  readonly cause?: BusEvent;
  /** `due` lasts from its time until its handler has it, and again while it waits for a retry. */
  stage: 'open' | 'due' | 'fired';
}

/** The holds of one listener, with what its successor and the log need to know of it. */
export interface ListenerHolds {
  readonly attribute: string | undefined;
  readonly immediate: boolean;
  readonly holds: readonly Hold[];
}

/** The `forMs` holds of one listener, one for each entity at most. One is kept for as long as its value lasts. */
export class Holds {
  readonly #holds = new Map<string, { hold: Hold; life: Subscription }>();
  readonly #surroundings: Surroundings;
  readonly #forMs: number;
  readonly #onDue: (hold: Hold) => void;

  constructor(surroundings: Surroundings, forMs: number, onDue: (hold: Hold) => void) {
    this.#surroundings = surroundings;
    this.#forMs = forMs;
    this.#onDue = onDue;
  }

  get(entityId: string): Hold | undefined {
    return this.#holds.get(entityId)?.hold;
  }

  /** Copies, as they stand now. */
  all(): Hold[] {
    return Array.from(this.#holds.values(), ({ hold }) => ({ ...hold }));
  }

  begin(hold: Hold): void {
    const { clock, home, timers } = this.#surroundings;
    const { entityId } = hold.change;
    this.end(entityId);
    const life = new Subscription();
    this.#holds.set(entityId, { hold, life });
    if (hold.stage === 'fired') return;
    const complete = (): void => {
      if (life.closed) return;
      life.unsubscribe();
      hold.stage = 'due';
      this.#onDue(hold);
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
    this.#holds.get(entityId)?.life.unsubscribe();
    this.#holds.delete(entityId);
  }

  endAll(): void {
    for (const entityId of this.#holds.keys()) this.end(entityId);
  }
}
