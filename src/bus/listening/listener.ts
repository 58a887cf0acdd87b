import { fromEvent, Observable, Subscription, type Subscriber } from 'rxjs';
import type { Delivery } from '../../operators/delivery.js';
import { DEFAULT_TIMEOUT_MS, ListenerScope, type ListenerHooks } from '../../operators/listener-scope.js';
import { isFailure, type Outcome } from '../../engine/outcome.js';
import { pipeline } from '../../operators/pipeline.js';
import { reportTo } from '../../support/report.js';
import type { Run } from '../../operators/run.js';
import { BusContext, type HandlerContext } from './context.js';
import type { Core } from '../core.js';
import { BusClosedError } from '../errors.js';
import type { BusEvent } from '../events.js';
import type { ListenerOptions } from '../options.js';
import type { Publication } from '../publishing/publication.js';
import type { Publisher } from '../publishing/publisher.js';
import type {
  Activity,
  DeliveryIdentity,
  ListenerDetails,
  ListenerIdentity,
  ListenerStats,
  OutcomeCounts,
} from '../stats.js';

export interface Registration {
  readonly id: number;
  readonly pattern: string;
  readonly handler: (event: BusEvent, ctx: HandlerContext) => unknown;
  readonly options: ListenerOptions;
  readonly whenReady?: (delivery: Delivery<Publication>) => void;
}

/** Joins one pipeline of the operators to the bus: its route, its counts, its receipts and its errors. */
export class Listener implements ListenerHooks<Publication> {
  readonly subscription = new Subscription();
  readonly hurry: Observable<unknown>;
  readonly whenReady: Registration['whenReady'];
  /** The head of its pipeline. */
  entrance: Subscriber<Publication> | undefined;
  readonly #core: Core;
  readonly #options: ListenerOptions;
  readonly #identity: ListenerIdentity;
  readonly #patient: boolean;
  readonly #invoke: (event: BusEvent, run: Run) => unknown;
  readonly #outcomes: OutcomeCounts = {};
  #received = 0;
  #pending = 0;

  constructor(core: Core, publisher: Publisher, { id, pattern, handler, options, whenReady }: Registration) {
    if (core.state === 'closed')
      throw new BusClosedError(`Cannot listen to '${pattern}': the bus was shut down`);
    const { name = handler.name || pattern, app, timeoutMs = core.settings.handlerTimeoutMs } = options;
    this.hurry = core.closing$;
    this.whenReady = whenReady;
    this.#core = core;
    this.#patient = (timeoutMs ?? Infinity) >= DEFAULT_TIMEOUT_MS;
    this.#options = { ...options, timeoutMs };
    this.#identity = { id, name, ...(app && { app }), pattern };
    const { interceptor } = core.settings;
    this.#invoke = (event, run): unknown => {
      const ctx = new BusContext(run, publisher);
      if (!interceptor) return handler(event, ctx);
      return interceptor.handle(event, this.#identity, handler.bind(undefined, event, ctx), ctx);
    };
    if (options.signal?.aborted) this.subscription.unsubscribe();
    else this.#subscribe();
  }

  #subscribe(): void {
    const { subscription } = this;
    const core = this.#core;
    const { where, key, signal, priority = 0 } = this.#options;
    const stages = pipeline(new ListenerScope<Publication>(core.runner, this, this.#options), {
      ...this.#options,
      where: where && (({ event }): unknown => where(event)),
      key: key && (({ event }): unknown => key(event)),
    });
    const end = (): void => subscription.unsubscribe();

    core.listeners.set(subscription, this);
    // Those that a shutdown ends stay listed, so that the final counts can be read.
    subscription.add(() => core.state !== 'closed' && core.listeners.delete(subscription));
    const events = new Observable<Publication>((subscriber) =>
      core.router.route(this.#identity.pattern, priority).subscribe((this.entrance = subscriber)),
    );
    subscription.add(events.pipe(stages).subscribe({ complete: end }));
    if (signal) subscription.add(fromEvent(signal, 'abort').subscribe(end));
  }

  call({ event, scope }: Publication, run: Run, atOnce: boolean): unknown {
    const { ambient } = this.#core;
    if (!ambient) return this.#invoke(event, run);
    return ambient.enter(atOnce ? undefined : scope, run, this.#invoke, event);
  }

  within({ event, scope }: Publication, run: Run | undefined, work: () => void): void {
    const { ambient } = this.#core;
    if (ambient) ambient.enter(scope, run, work, event);
    else work();
  }

  /**
   * The publish is earlier than the call by the synchronous work of the listeners before this one. That
   * matters to a short timeout and to `activity$`, so they get a fresh reading.
   */
  arrivalTime(publication: Publication): number | undefined {
    return this.#patient && !this.#core.activity.observed ? publication.acceptedAt : undefined;
  }

  received(delivery: Delivery<Publication>): void {
    this.#received++;
    this.#pending++;
    this.#core.backlog.size++;
    delivery.waiter = delivery.value.waiter;
    delivery.value.addDelivery();
  }

  deferred(delivery: Delivery<Publication>): void {
    delivery.value.defer();
  }

  settled(delivery: Delivery<Publication>, outcome: Outcome, error: unknown): void {
    const core = this.#core;
    const publication = delivery.value;
    this.#pending--;
    this.#outcomes[outcome] = (this.#outcomes[outcome] ?? 0) + 1;
    core.outcomes[outcome] = (core.outcomes[outcome] ?? 0) + 1;
    core.backlog.size--;
    if (delivery.deferred) publication.releaseDeferred();
    else publication.settle(this.#identity.name, outcome, error);

    if (core.activity.observed) core.activity.next(this.#activity(delivery, outcome, error));
    // Whoever is on the stack may have nothing to do with this event.
    if (isFailure(outcome))
      this.within(publication, undefined, this.#report.bind(this, error, publication.event));
    core.eased();
  }

  identify({ value: { event } }: Delivery<Publication>): DeliveryIdentity {
    const { id, name } = this.#identity;
    return this.#withApp({ listener: name, listenerId: id, topic: event.topic, eventId: event.id });
  }

  stats(): ListenerStats {
    const { name, pattern } = this.#identity;
    const { backpressure = 'block', mode = 'parallel' } = this.#options;
    const [received, pending, outcomes] = [this.#received, this.#pending, { ...this.#outcomes }];
    return this.#withApp({ name, pattern, backpressure, mode, received, pending, outcomes });
  }

  details(): ListenerDetails {
    const { where, key, priority = 0, once, timeoutMs, retry } = this.#options;
    const { debounceMs, throttleMs, maxQueued, overflow } = this.#options;
    const options = { priority, once, debounceMs, throttleMs, maxQueued, overflow, timeoutMs, retry };
    return Object.assign(this.stats(), {
      id: this.#identity.id,
      options: Object.assign(options, { filtered: !!where, keyed: !!key }),
    });
  }

  /** Records are extended in place: on Node 20, a spread followed by more members is many times slower. */
  #withApp<T extends object>(record: T): T & { app?: string } {
    const { app } = this.#identity;
    return app ? Object.assign(record, { app }) : record;
  }

  #activity(delivery: Delivery<Publication>, outcome: Outcome, error: unknown): Activity {
    const activity = this.identify(delivery) as Activity;
    activity.outcome = outcome;
    activity.time = this.#core.settings.scheduler.now();
    activity.waitMs = (delivery.startedAt ?? activity.time) - delivery.value.acceptedAt;
    activity.runMs = delivery.runMs(activity.time);
    activity.attempts = delivery.attempts;
    if (isFailure(outcome)) activity.error = error;
    return activity;
  }

  #report(error: unknown, event: BusEvent): void {
    const { name } = this.#identity;
    const hook = this.#options.onError ?? this.#core.settings.onError;
    reportTo(hook, error, this.#withApp({ listener: name, event }), `'${name}' failed on '${event.topic}'`);
  }
}
