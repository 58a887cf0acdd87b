import { Subject, type Observable, type Subscription } from 'rxjs';
import type { Job, Ticket } from '../../engine/job.js';
import { CANCELLED } from '../../engine/outcome.js';
import { STAGE_NAME } from '../../operators/steps/operate.js';
import { Sink } from '../../support/sink.js';
import type { Delivery } from '../listening/delivery.js';
import type { Operator } from '../listening/registration.js';
import { Followed, type Shared } from './parts/followed.js';
import { Queue } from './holding/queue.js';
import { Run, type Cause, type PipeOwner } from './run.js';
import { whenHandlerIsFree } from './site.js';
import { Stage } from './stage.js';

const CAUGHT =
  'has ended, because its pipe caught an error and then completed. ' +
  'To go on with later events, put the catchError inside the operator whose work can fail';

const nameOf = (operator: Operator): string => (operator as { [STAGE_NAME]?: string })[STAGE_NAME] ?? 'rxjs';

/** The operators of a flow, subscribed as RxJS would, with each value's events followed through them. */
export class Pipe {
  readonly stages: Stage[] = [];
  readonly #run: Run;
  readonly #listener: PipeOwner;
  readonly #events = new Subject<unknown>();
  readonly #source: Followed;
  readonly #output: Observable<unknown>;
  /** The events that came before the pipe had subscribed to them. */
  readonly #early: Queue;
  #sink: Sink<unknown> | undefined;
  #isHeard = false;
  #isFlushDue = false;
  #awaitsQuiet = false;

  constructor(operators: readonly Operator[], listener: PipeOwner) {
    const run = (this.#run = new Run(listener));
    const shared: Shared = { run, opening: { part: undefined }, building: undefined };
    const first = new Stage(nameOf(operators[0]!));
    this.#listener = listener;
    this.#source = new Followed(shared, first, (output) => this.#hear(output), run.life, true);
    this.#output = this.#assemble(operators, shared, first);
    const early = {
      isBlocked: true,
      take: (event: unknown, ticket: Ticket | undefined): void => this.#send(event, ticket),
      complete(): void {},
    };
    this.#early = new Queue(run, first.tally('queue', 'queued'), early);
    // A value that belongs to no event has no way in but its own.
    run.restart = (delivery): void => (delivery.publication.invented ? undefined : this.push(delivery));
    run.onKept = (): void => this.#flushSoon();
  }

  /** Those of the values that its operators hold or work on. */
  get jobs(): Job[] {
    return [this.#run, ...this.#run.scopes].flatMap(({ jobs }) => jobs.toArray());
  }

  open(): void {
    const run = this.#run;
    if (run.closed) return;
    const sink = (this.#sink = new Sink<unknown>({
      next: (value) => this.#deliver(value),
      error: (error) => run.report({ ticket: undefined }, error),
      complete: () => this.#finish(),
    }));
    run.step(undefined, () => this.#output.subscribe(sink));
    sink.add(run.core.closing$.subscribe(() => this.#flush(false)));
  }

  push(delivery: Delivery): void {
    if (this.#isHeard && !this.#early.isBusy) this.#send(delivery.value, delivery);
    else this.#early.push(delivery.value, delivery);
  }

  /** Unsubscribes for good. With no cause, that is the pipe's or the listener's own choice. */
  close(cause: Cause | undefined): void {
    const run = this.#run;
    if (run.closed) return;
    if (run.core.state === 'closed' && run.works.size > 0) run.warnOfEndlessWork();
    run.closed = true;
    const tearDown = (): void => {
      this.#sink?.unsubscribe();
      // Its listener may be kept for its counts, and the operators that have ended still have their last values.
      this.#sink = undefined;
      run.life.unsubscribe();
      run.later(() => run.later(() => (this.#early.discard(cause), run.cancel())));
    };
    run.step(undefined, tearDown, cause ?? run.cause);
  }

  /** Starts its operators again with no state. What they hold is cancelled. */
  reset(): void {
    const run = this.#run;
    if (run.closed) return;
    run.closed = true;
    run.step(undefined, () => this.#sink?.unsubscribe(), CANCELLED);
    run.cancel();
    run.closed = false;
    this.open();
  }

  /** Makes its `batch` operators emit what they hold. */
  endBatches(): void {
    for (const end of this.#run.batchEnds) end();
  }

  /** Each of our operators is a stage, and so is each unbroken run of others. */
  #assemble(operators: readonly Operator[], shared: Shared, first: Stage): Followed {
    let source = this.#source;
    let stage = (source.enters = first);
    this.stages.push(first);
    operators.forEach((operator, index) => {
      const name = nameOf(operator);
      if (index > 0 && (name !== 'rxjs' || stage.name !== 'rxjs')) {
        source.leaves = stage;
        this.stages.push((source.enters = stage = new Stage(name)));
      }
      shared.building = stage;
      const result = operator(source);
      const isFollowed = result instanceof Followed && result.stage === stage && !result.enters;
      source = isFollowed
        ? result
        : new Followed(shared, stage, (output) => result.subscribe(output), source.life);
    });
    shared.building = undefined;
    source.leaves = stage;
    return source;
  }

  #hear(output: Parameters<Followed['start']>[0]): Subscription {
    this.#isHeard = true;
    (this.#early.taker as { isBlocked: boolean }).isBlocked = false;
    this.#early.wake();
    return this.#events.subscribe(output);
  }

  #send(event: unknown, ticket: Ticket | undefined): void {
    const run = this.#run;
    const outer = run.ticket;
    run.enter();
    run.ticket = ticket;
    this.#events.next(event);
    run.ticket = outer;
    run.leave();
  }

  /** What the handler causes in the pipe is no part of this value. */
  #deliver(value: unknown): void {
    const run = this.#run;
    const { ticket, cause } = run;
    if (!ticket) return run.own(value, (own) => run.step(own, () => this.#deliver(value)));
    if (run.refuses(ticket)) return;
    run.ticket = run.cause = run.relay = undefined;
    this.#listener.push(value, ticket);
    run.ticket = ticket;
    run.cause = cause;
  }

  #finish(): void {
    const listener = this.#listener;
    if (
      this.#run.cause?.outcome === 'failed' ||
      (this.#source.attached === 0 && this.#source.idle.length > 0)
    ) {
      listener.isAbsent = true;
      listener.warnOnce('ended', CAUGHT);
    }
    listener.complete();
  }

  /** During a shutdown, windows end at once. A buffer waits until the work before it has filled it as far as it will. */
  #flushSoon(): void {
    const run = this.#run;
    if (run.core.state === 'open' || this.#isFlushDue) return;
    this.#isFlushDue = true;
    void Promise.resolve().then(() => {
      this.#isFlushDue = false;
      this.#flush(true);
    });
    if (this.#awaitsQuiet) return;
    this.#awaitsQuiet = true;
    const flush = (): void => {
      this.#awaitsQuiet = false;
      this.#flush(false);
    };
    whenHandlerIsFree(run, flush, () => run.works.size === 0);
  }

  #flush(onlyTimers: boolean): void {
    const run = this.#run;
    if (run.closed) return;
    // An operator that is emitting cannot be flushed.
    if (run.isInStep) return void Promise.resolve().then(() => this.#flush(onlyTimers));
    const done = new Set<object>();
    run.step(undefined, () => {
      for (const hurry of run.unhurried) {
        run.unhurried.delete(hurry);
        hurry();
      }
      // What one operator flushes into the next is flushed in the same round.
      for (const [output, flush] of run.flushers) {
        if (done.has(output)) continue;
        done.add(output);
        flush(onlyTimers);
      }
    });
  }
}
