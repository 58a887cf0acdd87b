import { Alarm } from '../support/alarm.js';
import type { Clock } from '../support/clock.js';
import { List } from '../support/list.js';
import type { Attempt } from './attempt.js';
import type { Job } from './job.js';
import { Line, type LineOptions, type Step } from './lines.js';

export interface RateLimit {
  /** The most handler starts, retries included, in any window of `perMs`. */
  limit: number;
  perMs: number;
}

/**
 * A line whose places come free by time. A job takes one before it asks for a slot, and the time runs only
 * from its start, so jobs that a saturation has held back cannot all start together.
 */
export class RateLine<T> extends Line<T> {
  readonly #perMs: number;
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  /** When each of the places that started jobs have used comes free. */
  readonly #freeAt = new List<number>();

  constructor({ limit, perMs }: RateLimit, clock: Clock, options: LineOptions<T>, pass: Step<T>) {
    super(limit, options, pass);
    this.#perMs = perMs;
    this.#clock = clock;
    this.#alarm = new Alarm(clock, (now) => this.#expire(now));
  }

  override join(job: Job<T>): void {
    // Those that wait go first, and the alarm wakes them.
    if (this.waiting === 0) this.#expire(this.#clock.now());
    super.join(job);
    this.setTimer();
  }

  /** Makes a job's call, and keeps its place for `perMs` from then. This is the last line that it joined. */
  start(attempt: Attempt<T>, listener: { run(attempt: Attempt<T>): void }): void {
    attempt.job?.lines?.pop();
    listener.run(attempt);
    this.#freeAt.push(this.#clock.now() + this.#perMs);
    this.setTimer();
  }

  /** It has a timer only while a job waits. */
  setTimer(): void {
    const next = this.#freeAt.first;
    if (next && this.waiting > 0) this.#alarm.ringBy(next.value);
    else this.#alarm.clear();
  }

  #expire(now: number): void {
    for (; this.#freeAt.first && this.#freeAt.first.value <= now; this.release()) this.#freeAt.shift();
    this.wake();
    this.setTimer();
  }
}
