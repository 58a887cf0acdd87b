import type { Clock } from '../support/clock.js';
import { nextTurn } from '../support/next-turn.js';

const MS_PER_TURN = 10;

/**
 * Keeps a drain from holding the event loop. Once handlers that had waited have been starting for 10 ms
 * with no turn in between, the next ones keep their slots and start after one. That stops every queue behind
 * them, whichever loop or chain of promises was emptying it.
 */
export class Pacer {
  readonly #clock: Clock;
  #turnBegan: number | undefined;
  #pause: Promise<void> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  run(start: () => void): void {
    if (!this.#clock.isReal) return start();
    const now = this.#clock.now();
    if (this.#turnBegan === undefined) {
      this.#turnBegan = now;
      setTimeout(() => (this.#turnBegan = undefined));
    }
    if (!this.#pause && now - this.#turnBegan < MS_PER_TURN) return start();
    this.#pause ??= nextTurn().then(() => void (this.#pause = this.#turnBegan = undefined));
    void this.#pause.then(() => this.run(start));
  }
}
