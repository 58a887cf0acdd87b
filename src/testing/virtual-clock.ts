import { Subscription, type SchedulerAction, type SchedulerLike } from 'rxjs';
import { TimerHeap, type Timer } from './timer-heap.js';

/**
 * A scheduler whose time moves only when told to. Unlike RxJS's VirtualTimeScheduler it fires one timer
 * at a time, so that its driver can let promises settle in between.
 */
export class VirtualClock implements SchedulerLike {
  readonly #timers = new TimerHeap();
  #order = 0;
  #now: number;

  constructor(start = 0) {
    this.#now = start;
  }

  get timerCount(): number {
    return this.#timers.size;
  }

  now(): number {
    return this.#now;
  }

  schedule<T>(work: (this: SchedulerAction<T>, state: T) => void, delay?: number, state?: T): Subscription {
    let timer: Timer | undefined;
    const cancel = (): void => {
      if (timer) this.#timers.remove(timer);
      timer = undefined;
    };
    const action: SchedulerAction<T> = Object.assign(new Subscription(cancel), {
      schedule: (nextState?: T, nextDelay = 0): Subscription => {
        if (action.closed) return action;
        cancel();
        const due = this.#now + Math.max(0, nextDelay);
        timer = {
          due,
          order: this.#order++,
          at: 0,
          fire() {
            timer = undefined;
            work.call(action, nextState as T);
            if (!timer) action.unsubscribe();
          },
        };
        this.#timers.add(timer);
        return action;
      },
    });
    return action.schedule(state, delay);
  }

  /** Moves to the next timer and fires it, if it is due by `limit`. Says whether there was one. */
  fireNext(limit = Infinity): boolean {
    const next = this.#timers.first;
    if (!next || next.due > limit) return false;
    this.#timers.remove(next);
    this.moveTo(next.due);
    next.fire();
    return true;
  }

  /** Sets the time without firing anything. It never goes back. */
  moveTo(time: number): void {
    this.#now = Math.max(this.#now, time);
  }
}
