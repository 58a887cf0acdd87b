import { Observable, type OperatorFunction, type SchedulerLike } from 'rxjs';
import { sleep, type ListenContext } from '../engine/context.js';
import { Executor, type ListenerHooks } from '../engine/executor.js';
import { INTEROP_ADVICE, runGenerator } from '../engine/handler-work.js';
import { isFailure, type Outcome } from '../engine/outcome.js';
import { checkPipelineOptions, type PipelineOptions } from '../engine/pipeline-options.js';
import { Pipeline } from '../engine/pipeline.js';
import { Runner } from '../engine/runner.js';
import { checkSemaphore, type Semaphore } from '../engine/semaphore.js';
import { aFunction, aHandler, aScheduler, check } from '../support/check.js';
import { Clock } from '../support/clock.js';
import { reportTo } from '../support/report.js';
import { Sink } from '../support/sink.js';

export interface ListenOptions<T> extends PipelineOptions<T> {
  /** The clock and the timers. The default is `asyncScheduler`. */
  scheduler?: SchedulerLike;
  /** Gets the error of each delivery that fails or times out. The default is `console.error`. */
  onError?: (error: unknown, value: T) => unknown;
}

/**
 * The whole pipeline of a bus listener, on any Observable. It emits the outcome of each delivery, and a
 * failing handler does not end it. A handler returns nothing, a promise, an Observable or an async
 * generator object.
 *
 * ```text
 * source           -a-b------|
 * mode: 'single'   ---s-h----|     s: 'suppressed' for b, h: 'handled' for a
 * ```
 *
 * Completion fires a pending debounce, and waits for every outcome. An error or an unsubscribe cancels
 * the waiting deliveries and aborts the running ones.
 *
 * @example
 * queries.pipe(listen(semaphore, (query, { signal }) => search(query, signal), { mode: 'restart' }));
 */
export function listen<T>(
  semaphore: Semaphore,
  handler: (value: T, ctx: ListenContext) => unknown,
  options: ListenOptions<T> = {},
): OperatorFunction<T, Outcome> {
  checkSemaphore('listen', semaphore);
  check('listen', 'handler', handler, aHandler);
  checkPipelineOptions('listen', options, { scheduler: aScheduler, onError: aFunction });

  let warned = false;

  return (source) =>
    new Observable((output) => {
      const runner = new Runner(new Clock(options.scheduler));
      const hooks: ListenerHooks<T> = {
        call(job, attempt) {
          const ctx: ListenContext = {
            get signal() {
              return attempt.signal;
            },
            sleep: (ms) => sleep(attempt, runner, ms),
            attempt: job.attempts,
          };
          return runGenerator(handler(job.value, ctx), attempt);
        },
        run: (attempt) => attempt.run(),
        settled(job, outcome) {
          if (isFailure(outcome)) hooks.report(job, job.error);
          output.next(outcome);
        },
        report: ({ value }, error) => reportTo(options.onError, error, value, 'a handler failed'),
        warnOfInterop() {
          if (!warned) console.warn(`headgate: a handler ${INTEROP_ADVICE}`);
          warned = true;
        },
      };
      const executor = new Executor(semaphore, runner, hooks, options);
      const owner = { inputEnded: () => sink.unsubscribe(), finished: () => output.complete() };
      const pipeline = new Pipeline(executor, runner.clock, owner, options);
      const sink = new Sink<T>({
        next: (value) => pipeline.push(value, undefined),
        error: (error) => output.error(error),
        complete: () => pipeline.complete(),
      });
      output.add(() => {
        executor.cancelWaiting();
        executor.close();
      });
      output.add(sink);
      source.subscribe(sink);
    });
}
