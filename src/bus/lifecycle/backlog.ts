import type { SchedulerLike } from 'rxjs';
import { BacklogFullError } from '../../engine/errors.js';
import type { Hold } from '../../engine/job.js';
import { quote } from '../../support/check.js';
import { List } from '../../support/list.js';

/** Without the ambient context, a publisher may itself be the work that it would wait for. */
const BLIND_WAIT_MS = 1000;

/** The count of unfinished work: unsettled deliveries, those that a fan-out has yet to make, and sends. */
export class Backlog {
  size = 0;
  /** How many of the deliveries are held in each way. */
  readonly held: Record<Hold, number> = { window: 0, batch: 0, work: 0, timer: 0, asleep: 0 };
  readonly #braked = new List<() => void>();
  readonly #blindTimer: SchedulerLike | undefined;

  /** @param blindTimer Given where the bus cannot tell who publishes. */
  constructor(
    readonly limit: number,
    blindTimer?: SchedulerLike,
  ) {
    this.#blindTimer = blindTimer;
  }

  get full(): boolean {
    return this.size >= this.limit;
  }

  /** From here on, a producer that awaits is slowed, well before it could be refused. */
  get halfFull(): boolean {
    return this.size * 2 >= this.limit;
  }

  /** From here on, such a producer waits for all that its event has set going. */
  get isHigh(): boolean {
    return this.size * 4 >= this.limit * 3;
  }

  /** Some deliveries may be waiting for an event that has yet to be published. */
  get isStalled(): boolean {
    return this.held.work + this.held.timer + this.held.asleep > 0;
  }

  add(change: number): void {
    this.size += change;
  }

  /** Holds a publisher until the backlog is no longer high. Returns the function that lets it go sooner. */
  brake(goOn: () => void): () => void {
    const letGo = (): void => {
      place.unsubscribe();
      timer?.unsubscribe();
      goOn();
    };
    const place = this.#braked.push(letGo);
    const timer = this.#blindTimer?.schedule(letGo, BLIND_WAIT_MS);
    return letGo;
  }

  wake(): void {
    while (this.#braked.first && !this.isHigh) this.#braked.first.value();
  }

  refusal(topic: string): BacklogFullError {
    return new BacklogFullError(
      `Cannot publish ${quote(topic)}: the backlog is ${this.size}, and maxBacklog is ${this.limit}. Await publishes, or raise the limit`,
    );
  }
}
