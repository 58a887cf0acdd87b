import type { OperatorFunction, SchedulerLike } from 'rxjs';
import { BatchTicket } from '../engine/batch-ticket.js';
import { hold, type Holder } from '../engine/holding.js';
import type { Job } from '../engine/job.js';
import { timedOperator, type Timing } from '../engine/timed-operator.js';
import { Windows } from '../engine/windows.js';
import { aFunction, aScheduler, checkRequired, milliseconds, wholeNumber } from '../support/check.js';
import { List } from '../support/list.js';

export interface BatchOptions<T> {
  /** The most values in a batch. */
  size: number;
  /** How long the first value of a batch may wait for the rest. */
  maxWaitMs: number;
  /** Gives each key its own batches. Keys compare as a Map's do. */
  key?: (value: T) => unknown;
  /** The clock and the timers. The default is `asyncScheduler`. In a flow it is the bus's. */
  scheduler?: SchedulerLike;
}

/**
 * Emits values as an array, when it is full or its first value is `maxWaitMs` old. It is never empty. In a
 * flow, a batch takes one slot, and gives its outcome to each of its events.
 *
 * ```text
 * source                             -a-b-c-----d-|
 * batch({ size: 2, maxWaitMs: 3 })   ---X----Y----(Z|)     X: [a, b], Y: [c], Z: [d]
 * ```
 *
 * Completion emits what is held. An error or an unsubscribe discards it.
 *
 * @example
 * bus.from('reading').pipe(batch({ size: 500, maxWaitMs: 50 })).listen((events) => db.insert(events));
 */
export function batch<T>(options: BatchOptions<T>): OperatorFunction<T, T[]> {
  const rules = { size: wholeNumber(1), maxWaitMs: milliseconds(0), key: aFunction, scheduler: aScheduler };
  checkRequired('batch', options, rules, 'size', 'maxWaitMs');
  return timedOperator('batch', options, (timing) => batches(options, timing));
}

function batches<T>({ size, maxWaitMs }: BatchOptions<T>, { scope, clock }: Timing<T>): Holder<T> {
  function emit(jobs: Job<T>[]): void {
    const tickets = jobs.flatMap(({ ticket }) => ticket ?? []);
    for (const job of jobs) job.stopWork();
    scope.emit(
      jobs.map(({ value }) => value),
      tickets.length > 0 ? new BatchTicket(tickets) : undefined,
    );
    for (const job of jobs) job.settle('handled');
  }
  const jobsOf = (list: List<Job<T>>): Job<T>[] => list.toArray().map(({ value }) => value);
  const windows = new Windows<List<Job<T>>>(maxWaitMs, clock, (list) => emit(jobsOf(list)));
  const flush = (): void => windows.closeAll();
  scope.stage?.batchEnds.add(flush);
  scope.output.add(() => scope.stage?.batchEnds.delete(flush));

  return {
    push(job) {
      const { key } = job;
      const list = windows.get(key) ?? new List<Job<T>>();
      const end = (...last: Job<T>[]): void => {
        windows.delete(key);
        emit([...jobsOf(list), ...last]);
      };
      // The job that fills a batch is never held, so its publisher waits for the batch.
      if (list.size + 1 === size) return end(job);
      if (list.size === 0) {
        windows.open(key, list);
        windows.setTimer();
      }
      const place = list.push(job);
      const unsubscribe = (): void => {
        place.unsubscribe();
        if (list.size === 0 && windows.get(key) === list) windows.delete(key);
      };
      hold(job, 'batch', { unsubscribe }, end);
    },
    flush,
  };
}
