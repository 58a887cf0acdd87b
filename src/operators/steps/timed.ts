import type { SchedulerLike } from 'rxjs';
import { aFunction, aScheduler, type Rules } from '../../support/check.js';

export interface RateOptions<T> {
  /** Gives each key its own window. Keys compare as a Map's do. */
  key?: ((value: T) => unknown) | undefined;
  /** The clock and the timers. The default is `asyncScheduler`. In a flow it is the bus's. */
  scheduler?: SchedulerLike | undefined;
  /** Called with each value that is dropped. */
  onDrop?: ((value: T) => void) | undefined;
}

export const rateRules: Rules<RateOptions<never>> = {
  key: aFunction,
  scheduler: aScheduler,
  onDrop: aFunction,
};
