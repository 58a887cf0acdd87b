import { asyncScheduler, type SchedulerLike } from 'rxjs';

/** Whether a test runner has replaced the timers: Vitest, Jest and Sinon; node:test; Jasmine and Zone.js. */
const timersAreFaked = (): boolean => 'clock' in setInterval || 'isMock' in Date || Date.name === 'FakeDate';

/**
 * Measures durations. With the default scheduler that is the runtime's monotonic clock, which setting the
 * system's time does not move. Where time is virtual, it is the time that the timers follow.
 */
export class Clock {
  readonly #usesSystem: boolean;

  constructor(readonly scheduler: SchedulerLike = asyncScheduler) {
    // Within `TestScheduler.run`, the default scheduler counts frames.
    this.#usesSystem = scheduler === asyncScheduler && Math.abs(scheduler.now() - Date.now()) < 1000;
  }

  /** Time passes by itself, and no timer can fire until the current turn has ended. */
  get isReal(): boolean {
    return this.#usesSystem && !timersAreFaked();
  }

  /** Milliseconds since some fixed moment. */
  now(): number {
    const { performance } = globalThis as { performance?: { now(): number } };
    return this.#usesSystem && performance && (!timersAreFaked() || 'clock' in performance)
      ? performance.now()
      : this.scheduler.now();
  }
}
