import { Subscription } from 'rxjs';
import { Alarm } from '../support/alarm.js';
import type { Clock } from '../support/clock.js';
import { Chain } from '../support/list.js';
import { atEndOfTurn } from '../support/next-turn.js';
import type { Attempt, Supervisor } from './attempt.js';
import { HandlerTimeoutError } from './errors.js';
import type { Job } from './job.js';
import { Pacer } from './pacer.js';

export const DEFAULT_TIMEOUT_MS = 600_000;

/** For whoever watches that work moves. None of them may throw. */
export interface Progress {
  /** A job began (1) or ceased (-1) to wait for something that only other work can give it. */
  blocked?(change: 1 | -1): void;
  started?(): void;
  ended(): void;
}

const deadlineOf = ({ job, timeoutMs }: Attempt): number => (job?.since ?? Infinity) + timeoutMs;

/** The running attempts of any number of listeners, and the one timer that times them out. */
export class Runner implements Supervisor {
  readonly attempts = new Chain<Attempt>();
  /** The timers of `ctx.sleep`. One that a handler does not await outlives it, until this is unsubscribed. */
  readonly sleeps = new Subscription();
  readonly pacer: Pacer;
  readonly #alarm: Alarm;
  /** The earliest deadline among the attempts that began in this turn. */
  #unwatched = Infinity;

  constructor(
    readonly clock: Clock,
    readonly progress?: Progress,
  ) {
    this.pacer = new Pacer(clock);
    this.#alarm = new Alarm(clock, (now) => this.#timeOutDue(now));
  }

  add(attempt: Attempt, timeoutMs: number): void {
    attempt.supervisor = this;
    attempt.timeoutMs = timeoutMs;
    this.attempts.add(attempt);
    this.progress?.started?.();
  }

  calling(job: Job): void {
    job.since = this.clock.now();
  }

  /** On the real clock a promise gets its timer at the end of the turn, and none if it has settled by then. */
  watch(attempt: Attempt, isPromise: boolean): void {
    const deadline = deadlineOf(attempt);
    if (!isPromise || !this.clock.isReal) return this.#alarm.ringBy(deadline);
    if (deadline >= this.#unwatched) return;
    if (this.#unwatched === Infinity) atEndOfTurn(this.#endTurn);
    this.#unwatched = deadline;
  }

  remove(attempt: Attempt): void {
    this.attempts.remove(attempt);
  }

  ended(): void {
    if (this.attempts.size === 0) this.#alarm.clear();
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
  }

  readonly #endTurn = (): void => {
    if (this.attempts.size > 0) this.#alarm.ringBy(this.#unwatched);
    this.#unwatched = Infinity;
  };

  #timeOutDue(now: number): void {
    for (const attempt of this.attempts.toArray()) if (deadlineOf(attempt) <= now) this.timeOut(attempt);
    for (const attempt of this.attempts.toArray()) this.watch(attempt, false);
  }
}
