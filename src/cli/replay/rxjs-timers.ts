import type { SchedulerAction, SchedulerLike, Subscription } from 'rxjs';
import type { BusInternals } from '../../bus/internals.js';

/** Puts RxJS's own timers on a clock, and knows which handler has one running, and so waits on that clock. */
export class RxjsTimers implements SchedulerLike {
  readonly #clock: SchedulerLike;
  readonly #bus: BusInternals;
  /** By the token of the handler's call. */
  readonly #counts = new Map<object | undefined, number>();
  /** Whose timer is firing. A timer that this one sets belongs to the same handler. */
  #firing: object | undefined;

  constructor(clock: SchedulerLike, bus: BusInternals) {
    this.#clock = clock;
    this.#bus = bus;
  }

  /** With no token, whether code outside any handler has one. */
  runFor(token?: object): boolean {
    return this.#counts.has(token);
  }

  now(): number {
    return this.#clock.now();
  }

  schedule<T>(work: (this: SchedulerAction<T>, state: T) => void, delay = 0, state?: T): Subscription {
    const token = this.#bus.caller ?? this.#firing;
    const fire = (action: SchedulerAction<T>, given: T): void => {
      this.#firing = token;
      try {
        work.call(action, given);
      } finally {
        this.#firing = undefined;
      }
    };
    const timer = this.#clock.schedule(
      function (given) {
        fire(this, given);
      },
      delay,
      state as T,
    );
    this.#count(token, 1);
    timer.add(() => this.#count(token, -1));
    return timer;
  }

  #count(token: object | undefined, change: number): void {
    const count = (this.#counts.get(token) ?? 0) + change;
    if (count > 0) this.#counts.set(token, count);
    else this.#counts.delete(token);
  }
}
