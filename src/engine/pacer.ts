import type { Clock } from '../support/clock.js';
import { List } from '../support/list.js';
import { nextTurn } from '../support/next-turn.js';
import { Turn } from './turn.js';

/**
 * Keeps a drain, or a chain of publishes, from holding the event loop. Once its tasks have been starting for
 * 10 ms with no turn in between, the next ones start after one. That stops every queue behind them, whichever
 * loop or chain of promises was emptying it.
 */
export class Pacer {
  readonly #turn: Turn;
  readonly #paused = new List<() => void>();
  #resuming = false;

  constructor(clock: Clock) {
    this.#turn = new Turn(clock);
  }

  /** Work that has no order to keep with the tasks may go on at once. */
  get hasTime(): boolean {
    return !this.#turn.isOver;
  }

  /** Tasks start in the order in which they came. */
  run(task: () => void): void {
    if (this.#paused.size === 0 && this.hasTime) task();
    else this.postpone(task);
  }

  postpone(task: () => void): void {
    this.#paused.push(task);
    if (!this.#resuming) this.#resumeNextTurn();
  }

  /** Nothing is left to do. */
  rest(): void {
    if (!this.#resuming) this.#turn.reset();
  }

  #resumeNextTurn(): void {
    this.#resuming = true;
    void nextTurn().then(() => {
      this.#turn.reset();
      // A task stays first while it runs, so that those which it wakes go to the back.
      for (let first; (first = this.#paused.first); first.unsubscribe()) {
        if (!this.hasTime) return this.#resumeNextTurn();
        first.value();
      }
      this.#resuming = false;
    });
  }
}
