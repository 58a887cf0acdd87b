import type { OperatorFunction, SchedulerLike } from 'rxjs';
import { aFunction, aScheduler, type Rules } from '../support/check.js';
import { Clock } from '../support/clock.js';
import type { Holder } from './holding.js';
import type { Step } from './lines.js';
import { keyOf, operate, type OperatorScope } from './operate.js';

export interface RateOptions<T> {
  /** Gives each key its own window. Keys compare as a Map's do. */
  key?: (value: T) => unknown;
  /** The clock and the timers. The default is `asyncScheduler`. In a flow it is the bus's. */
  scheduler?: SchedulerLike;
  /** Called with each value that is dropped. */
  onDrop?: (value: T) => void;
}

export const rateRules: Rules<RateOptions<never>> = {
  key: aFunction,
  scheduler: aScheduler,
  onDrop: aFunction,
};

export interface Timing<T> {
  readonly scope: OperatorScope<T>;
  readonly clock: Clock;
  /** Emits a job's value, which ends the job. */
  readonly pass: Step<T>;
}

/** Builds an operator that holds values for a time. Completion flushes it, and in a flow so does a shutdown. */
export function timedOperator<T, R>(
  name: string,
  { key, scheduler, onDrop }: RateOptions<T>,
  setup: (timing: Timing<T>) => Holder<T>,
): OperatorFunction<T, R> {
  return operate(name, onDrop, (scope) => {
    const { stage, output } = scope;
    const pass: Step<T> = (job) => {
      if (scope.closed) return job.settle('cancelled');
      scope.emit(job.value, job.ticket);
      job.settle('handled');
    };
    const holder = setup({ scope, clock: new Clock(stage?.scheduler ?? scheduler), pass });
    let state: 'holding' | 'flushed' | 'flushDue' = 'holding';
    const flush = (): void => {
      state = 'flushed';
      holder.flush();
    };
    // By then the scope has cancelled every job, so this only ends the windows.
    output.add(flush);
    output.add(stage?.flush$.subscribe(flush));
    return {
      next(value) {
        const valueKey = keyOf(scope, key, value);
        if (scope.closed) return;
        holder.push(scope.take(value, valueKey));
        if (state !== 'flushed') return;
        // Not at once, or a drain that feeds a batch would be handled one value at a time.
        state = 'flushDue';
        stage?.whenHandlerIsFree(flush);
      },
      complete: () => (holder.complete ?? flush)(),
    };
  });
}
