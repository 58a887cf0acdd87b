import { filter, firstValueFrom, noop, startWith, type Observable, type SchedulerLike } from 'rxjs';
import type { Attempt } from '../../engine/attempt.js';
import type { Executor } from '../../engine/executor.js';
import type { Inlet } from '../../engine/pipeline.js';
import type { Ending, Ticket } from '../../engine/ticket.js';
import { Publication } from '../publishing/publication.js';
import type { Publisher } from '../publishing/publisher.js';
import type { Accounts } from './accounts.js';
import type { AsyncScope } from './ambient.js';
import { Delivery, firstDelivery, NOTHING } from './delivery.js';
import { stagesOf, type Operator, type Stage, type StageHost } from './stage.js';

/** What a pipe needs of its listener. */
export interface PipeOwner {
  readonly accounts: Accounts;
  readonly pipeline: Inlet;
  readonly executor: Executor<unknown>;
  /** The async context in which the work on a value belongs. */
  scopeOf(ticket: Ticket | undefined): AsyncScope | undefined;
  /** Runs an attempt in that context. */
  run(attempt: Attempt): void;
  /** Takes the listener off its routes. */
  unroute(): void;
  warnOnce(code: string, what: string): void;
}

const UNTRACKED =
  'has an RxJS operator that holds values, so its events count as done before they are handled. ' +
  'From headgate/operators, use batch for a buffer, debounce or throttle for a window, and mode or gate for concatMap and its like';

/** The stages of one flow, and the deliveries of the values in it that belong to no event. */
export class Pipe implements StageHost {
  readonly scheduler: SchedulerLike;
  readonly flush$: Observable<unknown>;
  readonly stages: Stage[];
  readonly #owner: PipeOwner;
  readonly #publisher: Publisher;
  readonly #timeoutMs: number;

  constructor(operators: readonly Operator[], owner: PipeOwner, publisher: Publisher, timeoutMs: number) {
    this.scheduler = publisher.core.settings.scheduler;
    this.flush$ = publisher.core.closing$;
    this.#owner = owner;
    this.#publisher = publisher;
    this.#timeoutMs = timeoutMs;
    this.stages = stagesOf(operators, this, owner.pipeline);
  }

  /** The last stage first, as RxJS subscribes. */
  open(): void {
    for (const stage of [...this.stages].reverse()) stage.open();
  }

  /** What the stages hold ends with `discarded`. By default a later operator has dropped it. */
  close(discarded = NOTHING, stages = this.stages): void {
    for (const stage of stages) stage.close(discarded);
  }

  completed(stage: Stage): void {
    this.#owner.unroute();
    this.close(NOTHING, this.stages.slice(0, this.stages.indexOf(stage) + 1));
  }

  /** Like an outsider's publish, it is refused at a full backlog and during a shutdown. */
  adopt(value: unknown, use: (ticket: Ticket) => void): void {
    const { backlog, state } = this.#publisher.core;
    const delivery = this.#invent(value);
    if (state !== 'open') end(delivery, { outcome: 'cancelled' });
    else if (backlog.full)
      end(delivery, { outcome: 'failed', error: backlog.refusal(delivery.publication.event.topic) });
    else use(delivery);
    delivery.arrived();
  }

  fail(ticket: Ticket | undefined, ending: Ending): void {
    if (ticket) return end(ticket, ending);
    const delivery = this.#invent(undefined);
    end(delivery, ending);
    delivery.arrived();
  }

  report(ticket: Ticket | undefined, error: unknown): void {
    this.#owner.accounts.report(ticket ? firstDelivery(ticket) : this.#invent(undefined), error);
  }

  runProject(attempt: Attempt): void {
    const { projects, runner } = this.#publisher.core;
    projects.add(attempt, this.#timeoutMs);
    if (attempt.job?.ticket?.arriving === false) runner.pacer.run(() => this.#owner.run(attempt));
    else this.#owner.run(attempt);
  }

  inScopeOf(ticket: Ticket | undefined, work: () => void): void {
    this.#publisher.core.ambient.enter(this.#owner.scopeOf(ticket), undefined, work);
  }

  subscribing(work: () => void): void {
    this.#publisher.core.fanOut.pauseFor(work);
  }

  whenHandlerIsFree(task: () => void): void {
    const isFree = (): boolean => Object.keys(this.#owner.executor.waitingFor).length === 0;
    const free$ = this.#publisher.core.workEnded$.pipe(startWith(undefined), filter(isFree));
    // Never within the end of some work, which may be part of the listener's removal.
    void Promise.resolve()
      .then(() => firstValueFrom(free$))
      .then(task);
  }

  warnOfUntracked(): void {
    this.#owner.warnOnce('untracked', UNTRACKED);
  }

  /** For reports, such a value is the data of an event whose topic is the listener's pattern. */
  #invent(value: unknown): Delivery {
    const { accounts } = this.#owner;
    const event = this.#publisher.createEvent(accounts.identity.pattern, value);
    const publication = new Publication(event, this.#publisher.core.runner.clock.now(), undefined, noop);
    publication.invented = true;
    return new Delivery(publication, accounts);
  }
}

function end(ticket: Ticket, ending: Ending): void {
  ticket.retain();
  ticket.release(ending);
}
