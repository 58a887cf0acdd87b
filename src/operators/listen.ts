import { pipe, type OperatorFunction, type SchedulerLike } from 'rxjs';
import type { Task } from '../engine/attempt.js';
import { sleep, type ListenContext } from '../engine/context.js';
import { INTEROP_ADVICE, runGenerator, workIn } from '../engine/handler-work.js';
import type { Job } from '../engine/job.js';
import { isFailure, type Outcome } from '../engine/outcome.js';
import { DEFAULT_TIMEOUT_MS, Runner } from '../engine/runner.js';
import { checkSemaphore, type FairSemaphore, type Semaphore } from '../engine/slots/semaphore.js';
import { aFunction, aHandler, aScheduler, check } from '../support/check.js';
import { reportTo } from '../support/report.js';
import { listenerSteps, type ListenerScope } from './steps/listener.js';
import { operate, OperatorScope } from './steps/operate.js';
import { checkPipelineOptions, type PipelineOptions } from './steps/options.js';
import { step, type Step } from './steps/step.js';

export interface ListenOptions<T> extends PipelineOptions<T> {
  /** The clock and the timers. The default is `asyncScheduler`. */
  scheduler?: SchedulerLike | undefined;
  /** Gets the error of each delivery that fails or times out. The default is `console.error`. */
  onError?: ((error: unknown, value: T) => unknown) | undefined;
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
  const interop = {
    warnOfInterop(): void {
      if (!warned) console.warn(`headgate: a handler ${INTEROP_ADVICE}`);
      warned = true;
    },
  };

  function steps(scope: ListenScope<T>, shared: FairSemaphore): Step<T> {
    const runner = (scope.runner ??= new Runner(scope.clock));
    const { timeoutMs = scope.site?.timeoutMs ?? DEFAULT_TIMEOUT_MS } = options;
    scope.timeoutMs = timeoutMs ?? Infinity;
    scope.onError = options.onError;
    const task: Task<T> = {
      call(job, attempt) {
        const ctx: ListenContext = {
          get signal() {
            return attempt.signal;
          },
          sleep: (ms) => sleep(attempt, runner, ms),
          attempt: job.attempts,
        };
        return workIn(runGenerator(handler(job.value, ctx), attempt), interop);
      },
    };
    return pipe(
      step(undefined, (pass) => (job) => {
        pass(job);
        // Lending cannot see into a pipe.
        if (job.owner && !job.outcome) job.ticket?.deferHandler();
      }),
      listenerSteps(scope, shared, task, options),
    );
  }

  return operate<T, Outcome, ListenScope<T>>(
    'listen',
    options,
    (scope) => steps(scope, semaphore),
    ListenScope,
  );
}

/** It emits each outcome, and a failure does not end it. */
class ListenScope<T> extends OperatorScope<T> implements ListenerScope<T> {
  onError: ListenOptions<T>['onError'];
  override works = true;

  override settled(job: Job, outcome: Outcome): void {
    // In a flow, the event's failure is reported as any other is.
    if (isFailure(outcome) && (this.onError ?? !this.site)) this.report(job as Job<T>, job.error);
    if (!this.closed) this.emit(outcome, job.ticket);
    if (this.site) super.settled(job, outcome);
  }

  override report(job: Job<T> | undefined, error: unknown): void {
    if (this.site && !this.onError) this.site.report(job?.ticket, error);
    else reportTo(this.onError, error, job?.value as T, 'a handler failed');
  }

  /** What waits goes first, so that nothing starts in the place of what runs. */
  override end(): void {
    this.close((job) => job.running);
    this.close();
    super.end();
  }

  pauseChanged(): void {}

  pauseFailed(error: unknown): void {
    this.report(undefined, error);
  }
}
