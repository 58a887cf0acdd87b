import { asyncScheduler, type SchedulerLike } from 'rxjs';

const firstDate = Date;
const firstPerformance = globalThis.performance as Performance | undefined;

/**
 * Measures durations. With the default scheduler that is the runtime's monotonic clock, which setting the
 * system's time does not move. With any other, it is that scheduler's time.
 */
export class Clock {
  /** Its time and its timers are the runtime's. */
  readonly isSystem: boolean;

  constructor(readonly scheduler: SchedulerLike = asyncScheduler) {
    // RxJS lets its default scheduler be given another time, which then is not the system's.
    this.isSystem = scheduler === asyncScheduler && Math.abs(scheduler.now() - Date.now()) < 1000;
  }

  /** Milliseconds since some fixed moment. */
  now(): number {
    const steady = this.isSystem && (globalThis.performance as Performance | undefined);
    // Whoever swaps `Date` alone is in charge of time, and the timers follow that clock.
    return steady && (Date === firstDate || steady !== firstPerformance)
      ? steady.now()
      : this.scheduler.now();
  }
}
