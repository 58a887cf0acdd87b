import { asyncScheduler, Subscription } from 'rxjs';
import { LONGEST_TIMER_MS } from '../../support/alarm.js';
import type { Clock } from '../../support/clock.js';
import type { Calendar } from './calendars.js';

/** A timer does not notice that the system's time was set, or that the machine slept. */
const LOOK_AT_CLOCK_MS = 60_000;

/** A clock that is set back further than this was wrong, and a job must not wait for it to catch up. */
const MAX_SET_BACK_MS = 25 * 3_600_000;

/** Rings after a duration, or at a calendar's times. After a stall it rings once, however many have passed. */
export class JobTimer {
  readonly life = new Subscription(() => (this.nextTime = null));
  /** On the scheduler's clock. null if it will not ring again. */
  nextTime: number | null = null;
  /** The time from which `nextTime` was reckoned. Another timer can go on from there. */
  after = -Infinity;
  readonly #clock: Clock;
  readonly #ring: (dueTime: number) => void;

  constructor(clock: Clock, ring: (dueTime: number) => void) {
    this.#clock = clock;
    this.#ring = ring;
  }

  once(delayMs: number): void {
    const due = Math.round(this.#now() + delayMs);
    this.#wait(due, delayMs, () => this.#ring(due));
  }

  /** Rings at `due`, which may have passed, and then every `everyMs`. */
  every(everyMs: number, due: number): void {
    if (due >= this.#now()) return this.#count(due - this.#now(), everyMs);
    this.after = due - everyMs;
    this.#wait(due, 0, () => {
      this.#count(Math.max(due + everyMs - this.#now(), 0), everyMs);
      this.#ring(due);
    });
  }

  /** Rings at `due`, which may have passed, and then at the calendar's later times. */
  follow(calendar: Calendar, due = this.#nextOf(calendar, this.#now())): void {
    if (due === undefined) return;
    const longest = this.#clock.scheduler === asyncScheduler ? LOOK_AT_CLOCK_MS : LONGEST_TIMER_MS;
    this.#wait(due, Math.min(Math.max(due - this.#now(), 0), longest), () => {
      const now = this.#now();
      if (now < due) return this.follow(calendar, this.#nextOf(calendar, now));
      this.after = now;
      this.follow(calendar, calendar.next(now));
      this.#ring(due);
    });
  }

  /** When the clock has been set back, a fixed time must not come a second time. */
  #nextOf({ next, isFixed }: Calendar, now: number): number | undefined {
    return next(isFixed && this.after - now <= MAX_SET_BACK_MS ? Math.max(now, this.after) : now);
  }

  #count(delayMs: number, everyMs: number): void {
    const clock = this.#clock;
    const due = Math.round(this.#now() + delayMs);
    const steadyDue = clock.now() + delayMs;
    this.after = due - everyMs;
    this.#wait(due, delayMs, () => {
      // A little lateness is made up, so that the times do not drift. After a stall the count starts anew.
      const lateMs = clock.now() - steadyDue;
      this.#count(Math.abs(lateMs) < everyMs / 2 ? everyMs - lateMs : everyMs, everyMs);
      this.#ring(due);
    });
  }

  #wait(due: number, delayMs: number, then: () => void): void {
    if (this.life.closed) return;
    this.nextTime = due;
    const timer = this.#clock.scheduler.schedule(() => {
      timer.unsubscribe();
      this.nextTime = null;
      then();
    }, delayMs);
    this.life.add(timer);
  }

  #now(): number {
    return this.#clock.scheduler.now();
  }
}
