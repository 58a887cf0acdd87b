import type { SchedulerAction, Subscription } from 'rxjs';
import { VirtualClock } from '../../virtual-clock.js';

interface Pending {
  readonly due: number;
  readonly delay: number;
  /** One that is still pending after it has fired is one that repeats. */
  fired: boolean;
}

/** A virtual clock that can tell how far it must move for its pending timers to have fired. */
export class TrialClock extends VirtualClock {
  readonly #pending = new Set<Pending>();

  override schedule<T>(
    work: (this: SchedulerAction<T>, state: T) => void,
    delay = 0,
    state?: T,
  ): Subscription {
    const timer = { due: this.now() + delay, delay, fired: false };
    const action = super.schedule(
      function (given: T) {
        timer.fired = true;
        work.call(this, given);
      },
      delay,
      state,
    );
    this.#pending.add(timer);
    action.add(() => this.#pending.delete(timer));
    return action;
  }

  /** The time by which every one-off timer is due, and with `repeating` the next turn of the others too. */
  horizon(repeating: boolean): number {
    let last = -Infinity;
    for (const { due, delay, fired } of this.#pending) {
      if (!fired || repeating) last = Math.max(last, fired ? this.now() + delay : due);
    }
    return last;
  }
}
