import { Subscription } from 'rxjs';
import { Alarm } from '../support/alarm.js';
import type { Clock } from '../support/clock.js';
import { Chain } from '../support/list.js';
import type { Attempt, Supervisor } from './attempt.js';
import { HandlerTimeoutError } from './errors.js';
import { Pacer } from './pacer.js';

export const DEFAULT_TIMEOUT_MS = 600_000;

/** For whoever watches that work moves. Neither may throw. */
export interface Progress {
  started?(): void;
  ended(): void;
}

const deadlineOf = ({ job, timeoutMs }: Attempt): number => (job?.since ?? Infinity) + timeoutMs;

/** The running attempts of any number of listeners, and the one timer that times them out. */
export class Runner implements Supervisor {
  readonly attempts = new Chain<Attempt>();
  /** The timers of `ctx.sleep`. One that a handler does not await outlives it, until this is unsubscribed. */
  readonly sleeps = new Subscription();
  readonly #alarm: Alarm;
  /** Between `shareClock` and `stamp`: how many attempts have gone on after their call, and have no time yet. */
  #unstamped = -1;

  constructor(
    readonly clock: Clock,
    readonly progress?: Progress,
    readonly pacer = new Pacer(clock),
  ) {
    this.#alarm = new Alarm(clock, (now) => this.#timeOutDue(now));
  }

  add(attempt: Attempt, timeoutMs: number): void {
    attempt.supervisor = this;
    attempt.timeoutMs = timeoutMs;
    this.attempts.add(attempt);
    this.progress?.started?.();
  }

  /** Reading the clock is the dearest part of a delivery, so the attempts from here to `stamp` share one reading. */
  shareClock(): void {
    this.#unstamped = 0;
  }

  /** @param time When they began, if that is known. Otherwise their time runs from now, so no timeout is early. */
  stamp(time: number | undefined): void {
    let left = this.#unstamped;
    this.#unstamped = -1;
    for (let attempt = this.attempts.last; left > 0 && attempt; attempt = attempt.previous) {
      const job = attempt.job!;
      if (job.since !== undefined || attempt.state === 'ready') continue;
      job.since = time ??= this.clock.now();
      this.#alarm.ringBy(time + attempt.timeoutMs);
      left--;
    }
  }

  calling({ job }: Attempt): void {
    if (this.#unstamped < 0) job!.since = this.clock.now();
  }

  watch(attempt: Attempt): void {
    if (attempt.job!.since === undefined) this.#unstamped++;
    else this.#alarm.ringBy(deadlineOf(attempt));
  }

  remove(attempt: Attempt): void {
    this.attempts.remove(attempt);
  }

  ended(): void {
    if (this.attempts.size === 0) {
      this.#alarm.rest();
      if (!this.progress) this.pacer.rest();
    }
    this.progress?.ended();
  }

  timeOut(attempt: Attempt): void {
    attempt.end(
      'timedOut',
      new HandlerTimeoutError(`The handler did not finish within ${attempt.timeoutMs} ms`),
    );
  }

  /** Cancels every attempt and every sleep, whether or not the handlers stop. */
  abandon(): void {
    for (const attempt of this.attempts.toArray()) attempt.end('cancelled');
    this.sleeps.unsubscribe();
    this.#alarm.clear();
  }

  #timeOutDue(now: number): void {
    for (const attempt of this.attempts.toArray()) if (deadlineOf(attempt) <= now) this.timeOut(attempt);
    for (const attempt of this.attempts.toArray()) this.#alarm.ringBy(deadlineOf(attempt));
  }
}
