import {
  Subscription,
  type Observable,
  type OperatorFunction,
  type SchedulerLike,
  type Subscriber,
} from 'rxjs';
import type { Attempt } from '../../engine/attempt.js';
import { Job, type Ticket } from '../../engine/job.js';
import { isFailure, NOTHING, REPLACED, WORKED, type Outcome } from '../../engine/outcome.js';
import { Scope } from '../../engine/scope.js';
import { MARK, markOf, type Marked, type Site } from '../../engine/site.js';
import type { Tally, WaitReason } from '../../engine/tally.js';
import { Clock } from '../../support/clock.js';
import { Sink } from '../../support/sink.js';
import { open, step, type Pass, type Step } from './step.js';

export interface OperatorOptions<T> {
  scheduler?: SchedulerLike | undefined;
  onDrop?: ((value: T) => void) | undefined;
}

/** One subscription to one of our operators. It is the only part that knows whether that is in a flow. */
export class OperatorScope<T> extends Scope<T> {
  readonly clock: Clock;
  /** Open until the operator has ended. */
  readonly steps = new Subscription();
  /** A job that ends `handled` has done work for its event, and has not just been passed on. */
  works = false;
  #hasFailed = false;

  constructor(
    readonly output: Subscriber<unknown>,
    readonly site: Site | undefined,
    private readonly options: OperatorOptions<T>,
    private readonly input: Subscription,
  ) {
    super();
    this.clock = site?.runner.clock ?? new Clock(options.scheduler);
    this.runner = site?.runner;
    this.timeoutMs = site?.timeoutMs ?? Infinity;
    site?.scopes.add(this);
  }

  override tally(name: string, reason?: WaitReason): Tally {
    return this.site?.tally(name, reason) ?? super.tally(name, reason);
  }

  override run(attempt: Attempt<T>): void {
    // An operator that closed just before this one may have freed the slot.
    if (this.output.closed || this.site?.isClosing) this.end();
    if (this.site) this.site.run(attempt);
    else attempt.run();
  }

  emit(value: unknown, ticket: Ticket | undefined): void {
    if (this.site) this.site.emit(ticket, () => this.output.next(value));
    else this.output.next(value);
  }

  /** In a flow an error fails the deliveries at hand. Elsewhere it ends the stream. */
  settled(job: Job, outcome: Outcome): void {
    const { site } = this;
    const { error } = job;
    const isDiscarded = outcome === 'cancelled' && error !== REPLACED;
    let ending = outcome !== 'handled' ? job : this.works ? WORKED : NOTHING;
    try {
      if (outcome !== 'handled' && !isFailure(outcome) && !isDiscarded && !this.closed)
        this.options.onDrop?.(job.value as T);
    } catch (hookError) {
      ending = { outcome: 'failed', error: hookError };
    }
    this.#hasFailed ||= isFailure(ending.outcome);
    if (site && isDiscarded && this.closed) site.discard(job);
    else if (site) site.release(job, ending);
    else if (isFailure(ending.outcome)) this.output.error(ending.error);
  }

  report({ ticket }: Job<T>, error: unknown): void {
    if (this.site) this.site.report(ticket, error);
    else console.error(error);
  }

  complete(): void {
    this.input.unsubscribe();
    this.flush(true);
    this.whenEmpty(() => (this.#hasFailed && this.site?.cutShort()) || this.output.complete());
  }

  /** A job with no work is being passed on, and whoever does that will settle it. */
  end(): void {
    this.close((job) => !job.work);
    this.steps.unsubscribe();
    this.site?.scopes.delete(this);
  }
}

/** The last step of an operator that only delays or drops values. */
export const unwrap = <T>(scope: OperatorScope<T>): Step<T> =>
  step(undefined, () => (job) => {
    if (scope.closed) return job.settle('cancelled');
    scope.emit(job.value, job.ticket);
    job.settle('handled');
  });

/** An operator of ours has its name under this key, which makes it a stage of its own in a flow. */
export const STAGE_NAME = 'headgateStage';

/**
 * Makes a public operator of some steps, which get each value wrapped in a job. They are built for the first
 * value, since only then is it certain whether a flow's events pass through the operator.
 */
export function operate<T, R, S extends OperatorScope<T> = OperatorScope<T>>(
  name: string,
  options: OperatorOptions<T>,
  steps: (scope: S) => Step<T>,
  ScopeClass: new (...args: ConstructorParameters<typeof OperatorScope<T>>) => S = OperatorScope as never,
): OperatorFunction<T, R> {
  function call(output: Subscriber<R>, source: Observable<T>): void {
    let scope: S | undefined;
    let push: Pass<T>;
    let afterPush: (() => void) | undefined;

    function start(): S {
      const site = markOf(sink)?.site?.(!!(sink as Marked)[MARK]);
      const made = new ScopeClass(output, site, options, sink);
      push = open(steps(made), made.steps);
      if (site && made.flushes) afterPush = flushAtShutdown(made, site);
      return made;
    }

    const sink = new Sink<T>({
      next(value) {
        const { site, closed } = (scope ??= start());
        if (closed || site?.refuses()) return;
        push(new Job(value, site?.ticket));
        afterPush?.();
      },
      error: (error) => output.error(error),
      complete: () => (scope ? scope.complete() : output.complete()),
    });
    sink.destination = output;
    output.add(() => scope?.end());
    output.add(sink);
    source.subscribe(sink);
  }

  // As RxJS's own operators do, so that a source which is being followed can follow this one too.
  const operator: OperatorFunction<T, R> = (source) => source.lift({ call });
  return Object.assign(operator, { [STAGE_NAME]: name });
}

/** Ends the windows when a shutdown begins. Returns the function that sees to those which open later. */
function flushAtShutdown<T>(scope: OperatorScope<T>, site: Site): () => void {
  let state: 'holding' | 'flushed' | 'flushDue' = 'holding';
  const flush = (): void => {
    state = 'flushed';
    scope.flush();
  };
  scope.steps.add(site.closing$.subscribe(flush));
  return () => {
    if (state !== 'flushed') return;
    // Not at once, or a drain that feeds a batch would be handled one value at a time.
    state = 'flushDue';
    site.whenHandlerIsFree(flush);
  };
}
