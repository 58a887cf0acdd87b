import { isObservable, noop, tap, type SchedulerAction, type SchedulerLike, Subscription } from 'rxjs';
import type { Bus } from '../../../bus/bus.js';
import { createBus } from '../../../bus/create-bus.js';
import type { BusEvent } from '../../../bus/events.js';
import { internalsOf, type BusInternals } from '../../../bus/internals.js';
import { firstDelivery } from '../../../bus/listening/delivery.js';
import { settingsFrom, type BusOptions, type ErrorHook, type Settings } from '../../../bus/options.js';
import type { ListenerIdentity } from '../../../bus/stats.js';
import type { BusTransport } from '../../../bus/transport-link.js';
import type { Attempt } from '../../../engine/attempt.js';
import type { IoTurns } from '../../../support/io-turns.js';
import { isPromiseLike } from '../../../support/promise-like.js';
import { ContextClock } from '../../context-clock.js';
import { currentClock } from '../../rxjs-clock.js';
import type { EventRecord } from '../ledger/ledger.js';
import { ProcessLedger, type Account } from '../ledger/process-ledger.js';
import { checkBounded } from '../ledger/promises.js';
import type { Scene } from '../run/scene.js';
import { Publishes } from './publishes.js';
import { Uplink } from './uplink.js';

/** What `shutdown` allows by default. */
const SHUTDOWN_MS = 30_000;

/** A step that has begun and not ended. */
export interface PendingStep {
  readonly isInHandler: boolean;
  /** It never ends. Work that has begun goes on, as it would on a server. */
  kill(): void;
}

interface ProcessOptions {
  readonly scene: Scene;
  readonly bus: BusOptions;
  readonly transport?: BusTransport | undefined;
  /** Unset if the check has no `workers`. */
  readonly worker?: number | undefined;
  /** Called for each new event that the bus takes from the code under test. */
  readonly onPublished?: (record: EventRecord) => void;
}

/** The process whose code is running. Its clock marks it, as the one that RxJS's timers follow there. */
export function currentProcess(): Process | undefined {
  const clock = currentClock();
  return clock instanceof Process ? clock : undefined;
}

/** One process under test: a real bus on the run's clock, which writes all that happens on it in the ledger. */
export class Process implements SchedulerLike {
  state: 'starting' | 'running' | 'stopping' | 'dead' = 'starting';
  readonly bus: Bus;
  readonly internals: BusInternals;
  readonly settings: Settings;
  readonly ledger: ProcessLedger;
  readonly publishes: Publishes;
  readonly uplink: Uplink | undefined;
  readonly crashHooks: (() => void)[] = [];
  readonly steps = new Set<PendingStep>();
  /** What an adapter in it uses for real I/O. */
  turns: IoTurns | undefined;
  /** Set while its handlers are being killed, and its bus lives on. */
  isCrashing = false;
  readonly #scene: Scene;
  readonly #clock: ContextClock;
  /** The RxJS timers that handlers and the work of flows have set. */
  #handlersTimers = new Subscription();
  #handlersLife: AbortController | undefined;
  #starting: Account | undefined;
  #shutdownDeadline = Infinity;

  constructor({ scene, bus: options, transport, worker, onPublished = noop }: ProcessOptions) {
    this.#scene = scene;
    this.#clock = new ContextClock(scene.clock, this);
    this.settings = settingsFrom(options);
    this.ledger = new ProcessLedger(scene.ledger, worker);
    this.publishes = new Publishes(scene, this, onPublished);
    this.uplink = transport instanceof Uplink ? transport : undefined;
    this.bus = createBus({
      ...options,
      handlerTimeoutMs: options.handlerTimeoutMs ?? null,
      // Failures are in the timeline. Printed too, they would fill the console, hundreds of runs over.
      onError: this.#noticing(options.onError),
      onWarning:
        options.onWarning ??
        // The check itself cuts the connection, and says so.
        (({ code, message }) =>
          code !== 'disconnected' && this.ledger.log(`warning: ${scene.ledger.withLabels(message)}`)),
      stallWarningMs: null,
      scheduler: this.#clock,
      transport,
      // The ledger has an event as the user's interceptors leave it, and a handler from before they run.
      interceptor: [
        { handle: (event, listener, next) => this.#handle(event, listener, next) },
        ...this.publishes.interceptorsAround(options.interceptor),
      ],
    });
    this.internals = internalsOf(this.bus);
    this.ledger.watch(this.bus);
    this.bus.activity$.subscribe(({ listener, eventId, error }) => this.#notice(listener, eventId, error));
  }

  /** The handler, or the work in a flow, that the calling code runs within. Without an ambient context, known only as it starts. */
  get caller(): Account | undefined {
    const ticket = (this.internals.caller as Attempt | undefined)?.job?.ticket;
    if (!ticket) return this.#starting;
    const { recipient, publication } = firstDelivery(ticket);
    return this.ledger.accountOf(recipient.identity, publication.event);
  }

  /** Whether the calling code has been killed, so that nothing it does may take effect. */
  get isCutOff(): boolean {
    return this.state === 'dead' || (this.isCrashing && !this.caller);
  }

  /** The last moment before a handler, or the shutdown, times out. */
  get deadline(): number {
    const { runner, projects } = this.internals.publisher.core;
    return [...runner.attempts.toArray(), ...projects.attempts.toArray()].reduce(
      (last, { job, timeoutMs }) => Math.min(last, (job?.since ?? this.now()) + timeoutMs - 1),
      this.#shutdownDeadline,
    );
  }

  /** Aborts when its handlers are killed. */
  get death(): AbortSignal {
    return (this.#handlersLife ??= new AbortController()).signal;
  }

  run<T>(work: () => T): T {
    return this.#clock.run(work);
  }

  now(): number {
    return this.#clock.now();
  }

  /** Sets a timer of RxJS's. */
  schedule<T>(work: (this: SchedulerAction<T>, state: T) => void, delay?: number, state?: T): Subscription {
    const timer = this.#clock.schedule(work, delay, state);
    if (this.internals.caller) this.#handlersTimers.add(timer);
    return timer;
  }

  shutDown(): Promise<unknown> {
    this.state = 'stopping';
    this.#shutdownDeadline = this.now() + SHUTDOWN_MS - 1;
    return this.run(() => this.bus.shutdown({ timeoutMs: SHUTDOWN_MS }));
  }

  /** What its handlers wait for never comes. */
  killHandlers(): void {
    for (const step of this.steps) if (step.isInHandler || this.state === 'dead') step.kill();
    this.#handlersTimers.unsubscribe();
    this.#handlersTimers = new Subscription();
    this.#handlersLife?.abort();
    this.#handlersLife = undefined;
  }

  /** All its code stands still from now on, and is told nothing. */
  die(): void {
    this.state = 'dead';
    this.ledger.isClosed = true;
    this.#clock.stop();
    this.uplink?.cut();
    this.killHandlers();
  }

  /** For the end of the run. It ends the streams, and aborts whatever is left, without waiting for a drain. */
  close(): Promise<unknown> {
    this.die();
    return this.run(() => {
      // Nothing moves any more, so a connection could not close in good order.
      void this.uplink?.destroy();
      const closed = this.bus.shutdown({ timeoutMs: null });
      this.internals.abortDrain();
      return closed;
    });
  }

  #noticing(hook: ErrorHook | undefined): ErrorHook {
    return (error, source) => {
      this.#notice(source.listener, source.event.id, error);
      return hook?.(error, source);
    };
  }

  #notice(listener: string, eventId: string, error: unknown): void {
    if (error === undefined || this.state === 'dead' || this.isCrashing) return;
    const label = this.#scene.ledger.events.get(eventId)?.label;
    this.#scene.failIfAssertion(`${this.ledger.prefix}'${listener}'${label ? ` on ${label}` : ''}`, error);
  }

  /** It sees each error as the handler throws it, since no outcome shows one that is retried, or that comes late. */
  #handle(event: BusEvent, listener: ListenerIdentity, next: () => unknown): unknown {
    const account = this.ledger.accountOf(listener, event);
    const notice = (error: unknown): void => this.#notice(listener.name, event.id, error);
    this.#scene.fail(checkBounded(this.bus, this.settings));
    this.ledger.log(`${account.name}: starts`);
    const outer = this.#starting;
    this.#starting = account;
    try {
      const work = next();
      if (!isPromiseLike(work)) return isObservable(work) ? work.pipe(tap({ error: notice })) : work;
      // A query builder runs its query at each call of `then`.
      const promise = work instanceof Promise ? work : Promise.resolve(work);
      promise.catch(notice);
      return promise;
    } catch (error) {
      notice(error);
      throw error;
    } finally {
      this.#starting = outer;
    }
  }
}
