import type { Subscription } from 'rxjs';
import type { Clock } from '../support/clock.js';

/** How long a run of work may hold the thread before it waits for the next turn. */
const MS_PER_TURN = 10;

/**
 * Tells when a run of work has held the thread for long enough. Time counts only while a timer of 0 ms has not
 * fired, so a clock that is moved on together with its timers never uses a turn up. A run of under a
 * millisecond sets no timer.
 */
export class Turn {
  readonly #clock: Clock;
  #began: number | undefined;
  #timer: Subscription | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get isOver(): boolean {
    const clock = this.#clock;
    if (!clock.isSystem) return false;
    const now = clock.now();
    const spent = now - (this.#began ??= now);
    if (this.#timer) return spent >= MS_PER_TURN;
    if (spent >= 1) {
      this.#began = now;
      this.#timer = clock.scheduler.schedule(() => this.reset());
    }
    return false;
  }

  /** The event loop has had a turn, or the run has ended. */
  reset(): void {
    this.#timer?.unsubscribe();
    this.#began = this.#timer = undefined;
  }
}
