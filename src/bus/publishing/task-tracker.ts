import { check, orNull, wholeNumber } from '../../support/check.js';

/** Counts unfinished background work. It only reports: its owner decides what to do at the ceiling. */
export class TaskTracker {
  #pending = 0;

  /** @param maxPending The ceiling, or null for none. */
  constructor(readonly maxPending: number | null) {
    check('TaskTracker', 'maxPending', maxPending, orNull(wholeNumber(0)));
  }

  get pending(): number {
    return this.#pending;
  }

  get atCapacity(): boolean {
    return this.maxPending !== null && this.#pending >= this.maxPending;
  }

  /** Counts a task, even at capacity. Call `finish` once when it ends. */
  start(): void {
    this.#pending++;
  }

  finish(): void {
    this.#pending--;
  }
}
