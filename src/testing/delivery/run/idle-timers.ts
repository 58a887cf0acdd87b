import type { TrialBroker } from '../workers/trial-broker.js';
import type { Scene } from './scene.js';

const MAX_LEFTOVER_TIMERS = 1000;
const MAX_ROUNDS = 20;

/** Decides which timers still fire once every bus is idle. Some go on for ever, so there are limits. */
export class IdleTimers {
  readonly #scene: Scene;
  readonly #broker: TrialBroker | undefined;
  #progress = { count: -1, time: 0 };
  #leftovers = 0;
  #rounds = 0;
  #horizon = -Infinity;

  constructor(scene: Scene, broker: TrialBroker | undefined) {
    this.#scene = scene;
    this.#broker = broker;
  }

  /** Says whether there was one. */
  fireNext(): boolean {
    return this.#fireForBroker() || this.#fireLeftover();
  }

  /**
   * Messages that wait for a pause or a reconnection are work too. One that no listener takes stays for ever, so
   * this gives up some time after the last sign of progress.
   */
  #fireForBroker(): boolean {
    const broker = this.#broker;
    if (!broker || broker.size === 0) return false;
    const { clock, ledger } = this.#scene;
    const count = ledger.deliveries.length + broker.handedOut;
    if (count !== this.#progress.count) this.#progress = { count, time: clock.now() };
    return clock.fireNext(this.#progress.time + broker.patienceMs);
  }

  /**
   * A timer on an idle bus is the user's, and may have work to do. Each gets to fire, and so do the one-off timers
   * that follow from those.
   */
  #fireLeftover(): boolean {
    const { clock } = this.#scene;
    if (++this.#leftovers > MAX_LEFTOVER_TIMERS) return false;
    if (clock.fireNext(this.#horizon)) return true;
    this.#horizon = clock.horizon(this.#rounds === 0);
    return ++this.#rounds <= MAX_ROUNDS && clock.fireNext(this.#horizon);
  }
}
