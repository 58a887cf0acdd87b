import { Subject, type Observable, type OperatorFunction, type SchedulerLike } from 'rxjs';
import type { Attempt } from '../../engine/attempt.js';
import { current, withStage, type FlowStage } from '../../engine/flow-stage.js';
import { STAGE_NAME } from '../../engine/operate.js';
import { isFailure, REPLACED } from '../../engine/outcome.js';
import type { Inlet } from '../../engine/pipeline.js';
import type { Ending, Ticket, TicketHolder } from '../../engine/ticket.js';
import { Sink } from '../../support/sink.js';
import type { StageStats } from '../stats.js';
import { NOTHING } from './delivery.js';

export type Operator = OperatorFunction<unknown, unknown>;

/** What a stage needs of its listener. */
export interface StageHost {
  readonly scheduler: SchedulerLike;
  readonly flush$: Observable<unknown>;
  /** Makes a delivery for a value that belongs to no event, and gives it to `use` unless it is refused. */
  adopt(value: unknown, use: (ticket: Ticket) => void): void;
  /** Fails the deliveries behind a value, or if it has none, one of its own. */
  fail(ticket: Ticket | undefined, ending: Ending): void;
  report(ticket: Ticket | undefined, error: unknown): void;
  runProject(attempt: Attempt): void;
  /** Runs `work` in the async context of a value that was held. */
  inScopeOf(ticket: Ticket | undefined, work: () => void): void;
  /** Keeps events back while `work` runs, since `startWith` emits before it subscribes to them. */
  subscribing(work: () => void): void;
  whenHandlerIsFree(task: () => void): void;
  warnOfUntracked(): void;
  /** The stage has completed, so neither it nor any before it takes another value. */
  completed(stage: Stage): void;
}

const nameOf = (operator: Operator | undefined): string | undefined =>
  (operator as { [STAGE_NAME]?: string } | undefined)?.[STAGE_NAME];

/** Makes a stage of each of our operators, and of each unbroken run of others. The last feeds `end`. */
export function stagesOf(operators: readonly Operator[], host: StageHost, end: Inlet): Stage[] {
  const stages: Stage[] = [];
  for (let last = operators.length, first = last - 1; first >= 0; first--) {
    if (first > 0 && !nameOf(operators[first]) && !nameOf(operators[first - 1])) continue;
    stages.unshift(new Stage(operators.slice(first, last), host, stages[0] ?? end));
    last = first;
  }
  return stages;
}

/**
 * Some operators of a flow, subscribed as one unit. Plain values pass through them, and the stage keeps each
 * one's ticket meanwhile, to give to whatever comes out. An error ends the subscription, not the stage.
 */
export class Stage implements FlowStage, Inlet {
  ticket: Ticket | undefined;
  readonly stats: StageStats;
  readonly scheduler: SchedulerLike;
  readonly flush$: Observable<unknown>;
  readonly batchEnds = new Set<() => void>();
  readonly #operators: readonly Operator[];
  readonly #host: StageHost;
  readonly #next: Inlet;
  #input: Subject<unknown> | undefined;
  #sink: Sink<unknown> | undefined;
  /** What becomes of the values that a nested operator holds, if it is unsubscribed now. */
  #discarded = NOTHING;
  /** The ticket that an error fails, while the stage is being subscribed anew for its value. */
  #subscribingFor: Ticket | undefined;
  #closed = false;
  #inputEnded = false;
  /** Counts the tickets that came out or were kept, to tell when a value was swallowed. */
  #used = 0;
  #hasSwallowed = false;

  constructor(operators: readonly Operator[], host: StageHost, next: Inlet) {
    this.#operators = operators;
    this.#host = host;
    this.#next = next;
    this.scheduler = host.scheduler;
    this.flush$ = host.flush$;
    this.stats = { name: nameOf(operators[0]) ?? 'rxjs', in: 0, out: 0 };
  }

  /** Subscribes, unless it is subscribed. What comes out meanwhile belongs to no event. */
  open(forTicket?: Ticket): void {
    if (this.#input || this.#closed || this.#inputEnded) return;
    const input = (this.#input = new Subject());
    const sink = (this.#sink = new Sink(
      {
        next: (value) => this.#emit(value),
        error: (error) => this.#restart(error),
        complete: () => this.#finish(),
      },
      (error) => this.#host.report(this.ticket, error),
    ));
    // Outside the closure, whose scope lives as long as the sink.
    this.#subscribingFor = forTicket;
    this.#host.subscribing(() => {
      this.#pass(undefined, () =>
        this.#operators.reduce((source, operator) => operator(source), input.asObservable()).subscribe(sink),
      );
      this.#subscribingFor = undefined;
    });
  }

  push(value: unknown, ticket: Ticket | undefined): void {
    if (!this.#input) this.open(ticket);
    const input = this.#input;
    if (!input) return;
    this.stats.in++;
    this.#pass(ticket, () => input.next(value));
  }

  complete(): void {
    const input = this.#input;
    this.#inputEnded = true;
    if (input) this.#pass(undefined, () => input.complete());
    else this.#finish();
  }

  /** Unsubscribes for good. What its operators hold ends with `discarded`. */
  close(discarded: Ending): void {
    this.#closed = true;
    this.#unsubscribe(discarded);
  }

  /** Starts its operators again with no state. What they hold is cancelled. */
  reset(): void {
    this.#unsubscribe({ outcome: 'cancelled' });
    this.open();
  }

  get unsubscribed(): boolean {
    return !this.#sink;
  }

  whenHandlerIsFree(task: () => void): void {
    this.#host.whenHandlerIsFree(task);
  }

  takeTicket(): Ticket | undefined {
    this.#used++;
    return this.ticket;
  }

  carry(ticket: Ticket | undefined, emit: () => void): void {
    // The job that holds the ticket may be cancelled on the way.
    ticket?.retain();
    this.#host.inScopeOf(ticket, () => this.#pass(ticket, emit));
    ticket?.release(NOTHING);
  }

  fail(ticket: Ticket | undefined, error: unknown): void {
    this.#host.fail(ticket, { outcome: 'failed', error });
  }

  discarding(ending: Ending, work: () => void): void {
    const outer = this.#discarded;
    this.#discarded = ending;
    try {
      work();
    } finally {
      this.#discarded = outer;
    }
  }

  release(job: Ending & TicketHolder, operatorClosed: boolean): void {
    const { ticket, outcome, error } = job;
    if (!ticket && outcome && isFailure(outcome)) this.#host.fail(undefined, job);
    else if (outcome === 'handled') ticket?.release(NOTHING);
    else
      ticket?.release(
        operatorClosed && outcome === 'cancelled' && error !== REPLACED ? this.#discarded : job,
      );
  }

  run(attempt: Attempt): void {
    this.#host.runProject(attempt);
  }

  report(ticket: Ticket | undefined, error: unknown): void {
    this.#host.report(ticket, error);
  }

  #pass(ticket: Ticket | undefined, work: () => void): void {
    const outerStage = current.stage;
    const outerTicket = this.ticket;
    const used = this.#used;
    current.stage = this;
    this.ticket = ticket;
    try {
      work();
    } catch (error) {
      // Only an operator that breaks RxJS's rules throws here, or a teardown.
      this.#restart(error);
    }
    current.stage = outerStage;
    this.ticket = outerTicket;
    this.#hasSwallowed ||= !!ticket && used === this.#used;
  }

  #emit(value: unknown): void {
    const { ticket } = this;
    this.stats.out++;
    this.#used++;
    // What the next stage or the handler causes in this one is no part of this value.
    this.ticket = undefined;
    withStage(undefined, () => (ticket ? this.#next.push(value, ticket) : this.#adopt(value)));
    this.ticket = ticket;
  }

  #adopt(value: unknown): void {
    if (this.#hasSwallowed) this.#host.warnOfUntracked();
    this.#host.adopt(value, (own) => this.#next.push(value, own));
  }

  #restart(error: unknown): void {
    const failed: Ending = { outcome: 'failed', error, restarted: true };
    const ticket = this.ticket ?? this.#subscribingFor;
    this.#used++;
    this.#unsubscribe(failed);
    this.#host.fail(ticket, failed);
    if (this.#inputEnded) this.#finish();
  }

  #finish(): void {
    if (this.#closed) return;
    this.#host.completed(this);
    this.#next.complete();
  }

  #unsubscribe(discarded: Ending): void {
    const sink = this.#sink;
    this.#input = this.#sink = undefined;
    this.discarding(discarded, () => sink?.unsubscribe());
  }
}
