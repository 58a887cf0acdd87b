import { BacklogFullError } from '../../engine/errors.js';

/** The count of unfinished work: unsettled deliveries, those that a fan-out has yet to make, and sends. */
export class Backlog {
  #size = 0;

  constructor(readonly limit: number) {}

  get size(): number {
    return this.#size;
  }

  get full(): boolean {
    return this.#size >= this.limit;
  }

  /** From here on, a producer that awaits is slowed, well before it could be refused. */
  get halfFull(): boolean {
    return this.#size * 2 >= this.limit;
  }

  add(change: number): void {
    this.#size += change;
  }

  refusal(topic: string): BacklogFullError {
    return new BacklogFullError(
      `Cannot publish '${topic}': the backlog is ${this.#size}, and maxBacklog is ${this.limit}. Await publishes, or raise the limit`,
    );
  }
}
