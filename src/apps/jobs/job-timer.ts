import { asyncScheduler, Subscription } from 'rxjs';
import { LONGEST_TIMER_MS } from '../../support/alarm.js';
import type { Clock } from '../../support/clock.js';
import type { Calendar } from './calendars.js';

/** When a job runs: after a duration, or at the times of a calendar. `words` says it to a person. */
export type Schedule = { readonly words: string } & (
  { readonly ms: number; readonly repeats: boolean } | { readonly calendar: Calendar }
);

/** A timer does not notice that the system's time was set, or that the machine slept. */
const LOOK_AT_CLOCK_MS = 60_000;

/** Rings at a schedule's times. After a stall it rings once, however many of them have passed. */
export class JobTimer {
  readonly life = new Subscription(() => (this.nextTime = null));
  /** On the scheduler's clock. null if it will not ring again. */
  nextTime: number | null = null;
  readonly #clock: Clock;
  readonly #ring: (dueTime: number) => void;

  constructor(clock: Clock, ring: (dueTime: number) => void) {
    this.#clock = clock;
    this.#ring = ring;
  }

  /** `overdue` is a time of the calendar that has come, and for which nothing has rung yet. */
  start(schedule: Schedule, overdue?: number): void {
    const now = this.#clock.scheduler.now();
    if ('ms' in schedule) this.#count(schedule.ms, schedule.repeats ? schedule.ms : undefined);
    else this.#follow(schedule.calendar, overdue ?? schedule.calendar(now), -Infinity);
  }

  #count(delayMs: number, everyMs: number | undefined): void {
    const clock = this.#clock;
    const due = Math.round(clock.scheduler.now() + delayMs);
    const steadyDue = clock.now() + delayMs;
    this.#wait(due, delayMs, () => {
      // A little lateness is made up, so that the times do not drift. After a stall the count starts anew.
      const lateMs = clock.now() - steadyDue;
      if (everyMs) this.#count(Math.abs(lateMs) < everyMs / 2 ? everyMs - lateMs : everyMs, everyMs);
      this.#ring(due);
    });
  }

  /** `last` is the time of the last ring, so that a clock that is set back repeats none. */
  #follow(calendar: Calendar, due: number | undefined, last: number): void {
    if (due === undefined) return;
    const { scheduler } = this.#clock;
    const longest = scheduler === asyncScheduler ? LOOK_AT_CLOCK_MS : LONGEST_TIMER_MS;
    this.#wait(due, Math.min(Math.max(due - scheduler.now(), 0), longest), () => {
      const now = scheduler.now();
      if (now < due) return this.#follow(calendar, calendar(Math.max(now, last)), last);
      this.#follow(calendar, calendar(now), due);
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
}
