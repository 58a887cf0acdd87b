import { Subscription, type SchedulerAction, type SchedulerLike } from 'rxjs';
import { captureScope } from '../bus/listening/ambient.js';
import { withRxjsClock } from './rxjs-clock.js';

/**
 * Lends a virtual clock to the code under test. Within `run`, RxJS's timers follow it. Each timer fires in the async
 * context in which it was set, as a real one does, whoever moves the clock.
 */
export class ContextClock implements SchedulerLike {
  readonly #clock: SchedulerLike;
  readonly #forRxjs: SchedulerLike;
  readonly #timers = new Subscription();

  /** @param forRxjs What RxJS is to call, where that is a wrapper around this. */
  constructor(clock: SchedulerLike, forRxjs?: SchedulerLike) {
    this.#clock = clock;
    this.#forRxjs = forRxjs ?? this;
  }

  run<T>(work: () => T): T {
    return withRxjsClock(this.#forRxjs, work);
  }

  now(): number {
    return this.#clock.now();
  }

  schedule<T>(work: (this: SchedulerAction<T>, state: T) => void, delay = 0, state?: T): Subscription {
    const scope = captureScope();
    const fire = (action: SchedulerAction<T>, given: T): void => {
      const call = (): void => this.run(() => work.call(action, given));
      if (scope) scope.runInAsyncScope(call, null);
      else call();
    };
    const timer = this.#clock.schedule(
      function (given) {
        fire(this, given);
      },
      delay,
      state as T,
    );
    this.#timers.add(timer);
    return timer;
  }

  /** None of its timers fires from now on. */
  stop(): void {
    this.#timers.unsubscribe();
  }
}
