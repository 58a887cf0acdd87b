import type { Clock } from '../support/clock.js';
import { List } from '../support/list.js';
import { MS_PER_TURN, nextTurn } from '../support/next-turn.js';

/**
 * Keeps a drain from holding the event loop. Once handlers that had waited have been starting for 10 ms
 * with no turn in between, the next ones keep their slots and start after one. That stops every queue behind
 * them, whichever loop or chain of promises was emptying it.
 */
export class Pacer {
  readonly #clock: Clock;
  readonly #paused = new List<() => void>();
  #turnBegan: number | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Starts go in the order in which they came. */
  run(start: () => void): void {
    if (this.#paused.size === 0 && this.#hasTime()) return start();
    this.#paused.push(start);
    if (this.#paused.size === 1) this.#resumeNextTurn();
  }

  #hasTime(): boolean {
    if (!this.#clock.isReal) return true;
    const now = this.#clock.now();
    if (this.#turnBegan === undefined) {
      this.#turnBegan = now;
      setTimeout(() => (this.#turnBegan = undefined));
    }
    return now - this.#turnBegan < MS_PER_TURN;
  }

  #resumeNextTurn(): void {
    void nextTurn().then(() => {
      this.#turnBegan = undefined;
      // A start stays first while it runs, so that those which it wakes go to the back.
      for (let first; (first = this.#paused.first); first.unsubscribe()) {
        if (!this.#hasTime()) return this.#resumeNextTurn();
        first.value();
      }
    });
  }
}
