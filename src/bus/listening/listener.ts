import { Subscription } from 'rxjs';
import type { Attempt } from '../../engine/attempt.js';
import { Executor, type ListenerHooks } from '../../engine/executor.js';
import { INTEROP_ADVICE, runGenerator } from '../../engine/handler-work.js';
import type { Job } from '../../engine/job.js';
import { Pipeline, type Inlet, type PipelineOwner } from '../../engine/pipeline.js';
import type { Ticket } from '../../engine/ticket.js';
import { onAbort } from '../../support/on-abort.js';
import type { Core } from '../core.js';
import { BusWarning } from '../errors.js';
import type { ListenerOptions } from '../options.js';
import type { Publication } from '../publishing/publication.js';
import type { Publisher } from '../publishing/publisher.js';
import type { Target } from '../routing/fan-out.js';
import type { ListenerDetails, ListenerStats } from '../stats.js';
import { Accounts, withApp } from './accounts.js';
import { captureScope, type AsyncScope } from './ambient.js';
import { BusContext } from './context.js';
import { Delivery, firstDelivery } from './delivery.js';
import type { AnyHandler } from './flow.js';
import { Pipe } from './pipe.js';
import type { Operator } from './stage.js';

export interface Registration {
  readonly patterns: readonly string[];
  readonly operators: readonly Operator[];
  readonly handler: AnyHandler;
  readonly options: ListenerOptions<unknown>;
  readonly whenReady?: ListenerHooks<unknown>['whenReady'];
}

const CANCELLED = { outcome: 'cancelled' } as const;

/** Joins the engine to the bus: `route -> the flow's stages -> Pipeline -> Executor -> handler`. */
export class Listener implements Target, ListenerHooks<unknown>, PipelineOwner {
  readonly subscription = new Subscription();
  readonly accounts: Accounts;
  readonly executor: Executor<unknown>;
  readonly pipeline: Pipeline<unknown>;
  readonly pipe: Pipe | undefined;
  readonly whenReady: Registration['whenReady'];
  readonly patterns: readonly string[];
  readonly options: ListenerOptions<unknown>;
  readonly #core: Core;
  readonly #publisher: Publisher;
  readonly #handler: AnyHandler;
  readonly #inlet: Inlet;
  /** The async context in which it was registered, for a `detached` handler and for a batch. */
  readonly #ownScope: AsyncScope | undefined;
  #removeRoute: (() => void) | undefined;
  #warnedOf: Set<string> | undefined;

  constructor(
    id: number,
    publisher: Publisher,
    { patterns, operators, handler, options, whenReady }: Registration,
  ) {
    const { core } = publisher;
    const pattern = patterns.join(', ');
    const { name = handler.name || pattern, app, timeoutMs = core.settings.handlerTimeoutMs } = options;
    const piped = operators.length > 0;
    this.whenReady = whenReady;
    this.patterns = patterns;
    this.#core = core;
    this.#publisher = publisher;
    this.#handler = handler;
    this.options = { ...options, timeoutMs };
    this.#ownScope = piped || options.detached ? captureScope() : undefined;
    this.accounts = new Accounts({ id, name, ...(app && { app }), pattern }, core, options.onError);
    this.executor = new Executor(core.semaphore, core.runner, this, this.options);
    this.pipeline = new Pipeline(this.executor, core.runner.clock, this, this.options);
    this.pipe = piped ? new Pipe(operators, this, publisher, timeoutMs ?? Infinity) : undefined;
    this.#inlet = this.pipe?.stages[0] ?? this.pipeline;
  }

  start(): void {
    const { subscription } = this;
    const { signal, priority = 0 } = this.options;
    this.#removeRoute = this.#core.router.add(this.patterns, priority, this);
    subscription.add(() => {
      this.unroute();
      this.executor.cancelWaiting();
      this.pipe?.close(CANCELLED);
    });
    if (signal?.aborted) return subscription.unsubscribe();
    subscription.add(signal && onAbort(signal, () => subscription.unsubscribe()));
    if (this.#core.state !== 'open') this.pipeline.flush();
    this.pipe?.open();
  }

  receive(publication: Publication, delivery = new Delivery(publication, this.accounts)): void {
    if (!this.#removeRoute) return delivery.arrived();
    if (publication.signal?.aborted) {
      delivery.retain();
      delivery.release(CANCELLED);
    } else {
      this.#inlet.push(publication.event, delivery);
    }
    delivery.arrived();
  }

  inputEnded(): void {
    this.unroute();
    this.pipe?.close();
  }

  finished(): void {
    this.subscription.unsubscribe();
  }

  run(attempt: Attempt): void {
    const { job } = attempt;
    if (!job) return;
    // When events share a signal, cancelling one frees a slot for the next before that has heard.
    if (job.ticket instanceof Delivery && job.ticket.publication.signal?.aborted) job.settle('cancelled');
    // A job that came straight from its publish is in the publisher's async context already.
    const isInScope = !job.waited && !this.pipe && !this.options.detached;
    this.#core.ambient.enter(isInScope ? undefined : this.scopeOf(job.ticket), attempt, runAttempt);
  }

  scopeOf(ticket: Ticket | undefined): AsyncScope | undefined {
    const publication = ticket instanceof Delivery && !this.options.detached && ticket.publication;
    return publication && !publication.invented ? publication.scope : this.#ownScope;
  }

  call({ value, ticket, attempts }: Job<unknown>, attempt: Attempt): unknown {
    const ctx = new BusContext(attempt, attempts, ticket!, this.#publisher);
    const { interceptor, settings } = this.#core;
    if (!interceptor) return callHandler(this.#handler, value, ctx, attempt);
    // A closure here would cost every delivery an allocation.
    const next = callHandler.bind(undefined, this.#handler, value, ctx, attempt);
    return interceptor.handle(firstDelivery(ticket!).publication.event, this.accounts.identity, next, ctx, {
      events: ctx.events,
      destination: settings.transport?.destination,
    });
  }

  settled(job: Job<unknown>): void {
    job.ticket!.release(job);
  }

  report({ ticket }: Job<unknown>, error: unknown): void {
    this.accounts.report(firstDelivery(ticket!), error);
  }

  warnOfInterop(): void {
    this.warnOnce('interop', INTEROP_ADVICE);
  }

  warnOnce(code: string, what: string): void {
    if (this.#warnedOf?.has(code)) return;
    (this.#warnedOf ??= new Set()).add(code);
    this.#core.warn(new BusWarning(code, `'${this.accounts.identity.name}' ${what}`));
  }

  stats(): ListenerStats {
    const { identity, receivedCount: received, pending, outcomes } = this.accounts;
    const { name, pattern } = identity;
    const { backpressure = 'block', mode = 'parallel' } = this.options;
    return withApp(identity, {
      name,
      pattern,
      backpressure,
      mode,
      received,
      pending,
      outcomes: { ...outcomes },
    });
  }

  details(): ListenerDetails {
    const {
      where,
      key,
      priority = 0,
      name: _name,
      app: _app,
      signal: _signal,
      onError: _onError,
      backpressure: _backpressure,
      mode: _mode,
      ...options
    } = this.options;
    return Object.assign(
      this.stats(),
      {
        id: this.accounts.identity.id,
        options: Object.assign(options, { priority, filtered: !!where, keyed: !!key }),
        waitingFor: { ...this.executor.waitingFor },
      },
      this.pipe && { stages: this.pipe.stages.map(({ stats }) => ({ ...stats })) },
    );
  }

  unroute(): void {
    this.#removeRoute?.();
    this.#removeRoute = undefined;
  }
}

const callHandler = (handler: AnyHandler, value: unknown, ctx: BusContext, attempt: Attempt): unknown =>
  runGenerator(handler(value, ctx), attempt);

const runAttempt = (attempt: Attempt): void => attempt.run();
