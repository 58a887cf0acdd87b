import { pipe, type OperatorFunction, type SchedulerLike } from 'rxjs';
import type { Job } from '../engine/job.js';
import { Windows } from '../engine/windows.js';
import { aFunction, aScheduler, checkRequired, milliseconds, wholeNumber } from '../support/check.js';
import { List, type Link } from '../support/list.js';
import { accept } from './steps/accept.js';
import { operate, type OperatorScope } from './steps/operate.js';
import { step, type Step } from './steps/step.js';

export interface BatchOptions<T> {
  /** The most values in a batch. */
  size: number;
  /** How long the first value of a batch may wait for the rest. */
  maxWaitMs: number;
  /** Gives each key its own batches. Keys compare as a Map's do. */
  key?: ((value: T) => unknown) | undefined;
  /** The clock and the timers. The default is `asyncScheduler`. In a flow it is the bus's. */
  scheduler?: SchedulerLike | undefined;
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
  return operate<T, T[]>('batch', options, (scope) =>
    pipe(accept(scope, options, !scope.site), batches(scope, options)),
  );
}

/** The jobs of a batch that has not been emitted. */
class OpenBatch<T> extends List<Job<T>> {
  constructor(
    /** Emits it, with `last` at its end. */
    readonly end: (last?: Job<T>) => void,
    private readonly onEmpty: () => void,
  ) {
    super();
  }

  override remove(place: Link<Job<T>>): void {
    super.remove(place);
    if (this.size === 0) this.onEmpty();
  }
}

function batches<T>(scope: OperatorScope<T>, { size, maxWaitMs }: BatchOptions<T>): Step<T> {
  const { site, output } = scope;
  const windows = new Windows<OpenBatch<T>>(maxWaitMs, scope.clock, (open) => open.end());
  const flush = (): void => windows.closeAll();
  scope.flushes = [flush];
  site?.batchEnds.add(flush);
  scope.steps.add(() => site?.batchEnds.delete(flush));

  function emit(jobs: Job<T>[]): void {
    for (const job of jobs) job.stopWork();
    if (site) site.emitBatch(jobs, (values) => output.next(values));
    else output.next(jobs.map(({ value }) => value));
    for (const job of jobs) job.settle('handled');
  }

  function openBatch(key: unknown): OpenBatch<T> {
    const close = (): void => window.unsubscribe();
    const open: OpenBatch<T> = new OpenBatch((last) => {
      close();
      const jobs = open.toArray().map(({ value }) => value);
      emit(last ? [...jobs, last] : jobs);
    }, close);
    const window = windows.open(key, open);
    windows.setTimer();
    return open;
  }

  return step(scope.tally('batch'), () => (job) => {
    if (size === 1 || job.ticket?.alone) {
      windows.get(job.key)?.end();
      return emit([job]);
    }
    const open = windows.get(job.key) ?? openBatch(job.key);
    // The job that fills a batch is never held, so its publisher waits for the batch.
    if (open.size + 1 === size) return open.end(job);
    job.work = open.push(job);
    job.holdAs('batch');
  });
}
