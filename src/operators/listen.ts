import { Observable, type OperatorFunction, type SchedulerLike } from 'rxjs';
import { RunContext, type ListenContext } from './context.js';
import { ListenerScope } from './listener-scope.js';
import { follow } from './operate.js';
import { isFailure, type Outcome } from '../engine/outcome.js';
import { checkPipelineOptions, type PipelineOptions } from './pipeline-options.js';
import { pipeline } from './pipeline.js';
import { reportTo } from '../support/report.js';
import { Runner } from './runner.js';
import { checkSemaphore, type Semaphore } from '../engine/semaphore.js';
import { aFunction, aHandler, check } from '../support/check.js';
import { aScheduler } from './windows.js';

export interface ListenOptions<T> extends PipelineOptions<T> {
  /** The clock and the timers. The default is `asyncScheduler`. */
  scheduler?: SchedulerLike;
  /** Gets the error of each delivery that fails or times out. The default is `console.error`. */
  onError?: (error: unknown, value: T) => unknown;
}

/**
 * The whole pipeline of a bus listener, on any Observable. It emits the outcome of each delivery, and a
 * failing handler does not end it. A handler returns nothing, a promise or an Observable.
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

  return (source) =>
    new Observable((output) => {
      const scope = new ListenerScope<T>(
        new Runner(semaphore, options.scheduler),
        {
          call: (value, run) => handler(value, new RunContext(run)),
          within: (_value, _run, work) => work(),
          settled({ value }, outcome, error) {
            if (isFailure(outcome)) reportTo(options.onError, error, value, 'a handler failed');
            output.next(outcome);
          },
        },
        options,
      );
      output.add(() => {
        scope.cancelWaiting();
        scope.close();
      });
      follow(source.pipe(pipeline(scope, options)), (subscription) => output.add(subscription), {
        error: (error) => output.error(error),
        complete: () => output.complete(),
      });
    });
}
