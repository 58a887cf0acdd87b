import { asyncScheduler, type SchedulerLike } from 'rxjs';

interface SteadyClock {
  now(): number;
}

/** What is known of the runtime's time, for as long as these two globals stay the same. */
interface Runtime {
  readonly Date: unknown;
  readonly setInterval: unknown;
  /** A test runner has replaced the timers. */
  readonly isFaked: boolean;
  /** The monotonic clock, if there is one and the timers follow it. */
  readonly steady: SteadyClock | undefined;
}

let known: Runtime | undefined;

function runtime(): Runtime {
  return known?.Date === Date && known.setInterval === setInterval ? known : (known = inspectRuntime());
}

function inspectRuntime(): Runtime {
  // Vitest, Jest and Sinon; node:test; Jasmine and Zone.js.
  const isFaked = 'clock' in setInterval || 'isMock' in Date || Date.name === 'FakeDate';
  const { performance } = globalThis as { performance?: SteadyClock };
  return {
    Date,
    setInterval,
    isFaked,
    steady: !isFaked || 'clock' in Object(performance) ? performance : undefined,
  };
}

/**
 * Measures durations. With the default scheduler that is the runtime's monotonic clock, which setting the
 * system's time does not move. Where time is virtual, it is the time that the timers follow.
 */
export class Clock {
  private readonly usesSystem: boolean;

  constructor(readonly scheduler: SchedulerLike = asyncScheduler) {
    // Within `TestScheduler.run`, the default scheduler counts frames.
    this.usesSystem = scheduler === asyncScheduler && Math.abs(scheduler.now() - Date.now()) < 1000;
  }

  /** Time passes by itself, and no timer can fire until the current turn has ended. */
  get isReal(): boolean {
    return this.usesSystem && !runtime().isFaked;
  }

  /** Milliseconds since some fixed moment. */
  now(): number {
    const steady = this.usesSystem && runtime().steady;
    return steady ? steady.now() : this.scheduler.now();
  }
}
