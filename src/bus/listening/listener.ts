import { Subscription } from 'rxjs';
import type { Attempt, Task } from '../../engine/attempt.js';
import { INTEROP_ADVICE, runGenerator, workIn } from '../../engine/handler-work.js';
import { Job, type Ticket } from '../../engine/job.js';
import { ABANDONED, CANCELLED } from '../../engine/outcome.js';
import { Scope } from '../../engine/scope.js';
import { listenerSteps, type ListenerScope } from '../../operators/steps/listener.js';
import { open, type Pass } from '../../operators/steps/step.js';
import { quote } from '../../support/check.js';
import type { Clock } from '../../support/clock.js';
import { onAbort } from '../../support/on-abort.js';
import type { Core } from '../core.js';
import { BusWarning } from '../errors.js';
import { Pipe } from '../flow/pipe.js';
import type { PipeOwner } from '../flow/run.js';
import type { Publication } from '../publishing/publication.js';
import type { Publisher } from '../publishing/publisher.js';
import type { Target } from '../routing/fan-out.js';
import { Accounts } from './accounts.js';
import { captureScope, type AsyncScope } from './ambient.js';
import { BusContext } from './context.js';
import { Delivery, firstDelivery } from './delivery.js';
import { READER, type AnyHandler, type Registration } from './registration.js';

/** Joins a route to a handler: `route -> the flow's pipe, if any -> listenerSteps -> handler`. */
export class Listener extends Scope implements Target, ListenerScope<unknown>, Task<unknown>, PipeOwner {
  readonly subscription = new Subscription();
  /** Open for as long as it takes events. */
  readonly routed = new Subscription();
  readonly accounts: Accounts;
  readonly clock: Clock;
  readonly core: Core;
  readonly pipe: Pipe | undefined;
  readonly patterns: readonly string[];
  readonly options: Registration['options'];
  /** It has ended, or is about to, and not by its own choice. */
  isAbsent = false;
  readonly handler: AnyHandler;
  /** The async context in which it was registered, for a `detached` handler and for a batch. */
  private readonly ownScope: AsyncScope | undefined;
  private take!: Pass<unknown>;
  private completed = false;
  private warnedOf: Set<string> | undefined = undefined;

  constructor(
    id: number,
    private readonly publisher: Publisher,
    { patterns, operators, handler, options }: Registration,
  ) {
    super();
    const { core } = publisher;
    const pattern = patterns.join(', ');
    const { name = handler.name || pattern, app, timeoutMs = core.settings.handlerTimeoutMs } = options;
    this.core = core;
    this.runner = core.runner;
    this.clock = core.runner.clock;
    this.timeoutMs = timeoutMs ?? Infinity;
    this.patterns = patterns;
    this.handler = handler;
    this.options = { ...options, timeoutMs };
    this.ownScope = operators.length > 0 || options.detached ? captureScope() : undefined;
    this.accounts = new Accounts({ id, name, ...(app && { app }), pattern }, core, options.onError);
    this.pipe = operators.length > 0 ? new Pipe(operators, this) : undefined;
  }

  start(): void {
    const { subscription, core, options } = this;
    const { signal, priority = 0 } = options;
    subscription.add(() => {
      this.routed.unsubscribe();
      this.close((job) => job.running);
      this.pipe?.close(CANCELLED);
    });
    const steps = listenerSteps(this, core.semaphore, this, options, options[READER]);
    this.take = open(steps, subscription);
    this.routed.add(core.router.add(this.patterns, priority, this));
    if (signal?.aborted) return subscription.unsubscribe();
    subscription.add(signal && onAbort(signal, () => subscription.unsubscribe()));
    this.pipe?.open();
  }

  get isStalled(): boolean {
    return this.accounts.stalled > 0;
  }

  receive(publication: Publication, delivery = new Delivery(publication, this.accounts)): void {
    if (this.routed.closed) return delivery.arrived();
    if (publication.signal?.aborted) {
      delivery.retain();
      delivery.release(CANCELLED);
    } else if (this.pipe) {
      this.pipe.push(delivery);
    } else {
      this.enter(delivery);
    }
    delivery.arrived();
  }

  /** Takes what comes out of its pipe. */
  push(value: unknown, ticket: Ticket): void {
    if (!this.completed) this.enter(new Job(value, ticket));
  }

  complete(): void {
    if (this.completed) return;
    this.completed = true;
    this.routed.unsubscribe();
    this.pipe?.close(undefined);
    this.flush();
    this.whenEmpty(() => this.subscription.unsubscribe());
  }

  /** A shutdown has begun, or goes on: windows end, and nothing waits for a pause. */
  drain(): void {
    if (this.paused) for (const job of this.jobs.toArray().reverse()) if (!job.running) abandon(job);
    this.flush();
  }

  override waits(job: Job): void {
    if (this.paused && this.core.state !== 'open') return abandon(job);
    super.waits(job);
    this.core.stallWatch.watch();
  }

  override run(attempt: Attempt): void {
    const { job } = attempt;
    if (!job) return;
    const { ticket } = job;
    // When events share a signal, cancelling one frees a slot for the next before that has heard.
    if (ticket instanceof Delivery && ticket.publication.signal?.aborted) job.settle('cancelled');
    // A job that came straight from its publish is in the publisher's async context already.
    const isInScope = !job.waited && !this.ownScope && !this.pipe;
    this.core.ambient.enter(isInScope ? undefined : this.scopeOf(ticket), attempt, runAttempt);
  }

  scopeOf(ticket: Ticket | undefined): AsyncScope | undefined {
    const publication = ticket instanceof Delivery && !this.options.detached && ticket.publication;
    return publication && !publication.invented ? publication.scope : this.ownScope;
  }

  call({ value, ticket, attempts }: Job, attempt: Attempt): ReturnType<Task<unknown>['call']> {
    const ctx = new BusContext(attempt, attempts, ticket!, this.publisher);
    const { interceptor, settings } = this.core;
    if (!interceptor) return workIn(callHandler(this.handler, value, ctx, attempt), this);
    // A closure here would cost every delivery an allocation.
    const next = callHandler.bind(undefined, this.handler, value, ctx, attempt);
    const details = { events: ctx.events, destination: settings.transport?.destination };
    const { event } = firstDelivery(ticket!).publication;
    return workIn(interceptor.handle(event, this.accounts.identity, next, ctx, details), this);
  }

  settled(job: Job): void {
    job.ticket?.release(job, job);
  }

  report({ ticket }: Pick<Job, 'ticket'>, error: unknown): void {
    this.accounts.report(ticket ? firstDelivery(ticket) : this.invent(undefined), error);
  }

  /** For reports, a value that belongs to no event is the data of one whose topic is the listener's pattern. */
  invent(value: unknown): Delivery {
    return new Delivery(this.publisher.invent(this.accounts.identity.pattern, value), this.accounts);
  }

  pauseChanged(): void {
    this.core.workEnded();
  }

  pauseFailed(error: unknown): void {
    this.report({ ticket: undefined }, error);
  }

  warnOfInterop(): void {
    this.warnOnce('interop', INTEROP_ADVICE);
  }

  warnOnce(code: string, what: string): void {
    if (this.warnedOf?.has(what)) return;
    (this.warnedOf ??= new Set()).add(what);
    this.core.warn(new BusWarning(code, `${quote(this.accounts.identity.name)} ${what}`));
  }

  private enter(job: Job): void {
    this.take(job);
    if (this.core.state !== 'open') this.flush();
  }
}

const abandon = (job: Job): void => job.settle('cancelled', ABANDONED);

const callHandler = (handler: AnyHandler, value: unknown, ctx: BusContext, attempt: Attempt): unknown =>
  runGenerator(handler(value, ctx), attempt);

const runAttempt = (attempt: Attempt): void => attempt.run();
