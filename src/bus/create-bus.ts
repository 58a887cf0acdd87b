import { map, noop, takeUntil, type Subscription } from 'rxjs';
import { aHandler, aName, check, checkOptions, milliseconds, orNull } from '../support/check.js';
import type { Bus } from './bus.js';
import { connect } from './publishing/connect.js';
import { Core } from './core.js';
import { BusClosedError } from './errors.js';
import type { AnyEvents } from './events.js';
import { Listener, type Registration } from './listening/listener.js';
import {
  checkListenerOptions,
  settingsFrom,
  streamListenerOptions,
  type BusOptions,
  type ListenerOptions,
} from './options.js';
import { INTERNALS, type BusInternals } from './internals.js';
import { Publication } from './publishing/publication.js';
import { Publisher } from './publishing/publisher.js';
import { Shutdown } from './lifecycle/shutdown.js';
import { createStream } from './listening/stream.js';

/**
 * Makes a bus. Every limit is on by default.
 *
 * @example
 * const bus = createBus<{ 'order.placed': Order }>();
 * bus.on('order.*', async (event) => bill(event.data));
 * await bus.publish('order.placed', order);
 */
export function createBus<Events extends object = AnyEvents>(options: BusOptions = {}): Bus<Events> {
  // The event map exists only for the compiler.
  return assembleBus(options) as unknown as Bus<Events>;
}

function assembleBus(busOptions: BusOptions): Bus {
  const core = new Core(settingsFrom(busOptions));
  const publisher = new Publisher(core);
  const shutdown = new Shutdown(core, publisher.link);
  let listenerCount = 0;

  function register(call: string, registration: Omit<Registration, 'id'>): Subscription {
    check(call, 'pattern', registration.pattern, aName);
    check(call, 'handler', registration.handler, aHandler);
    checkListenerOptions(call, registration.options);
    return new Listener(core, publisher, { ...registration, id: ++listenerCount }).subscription;
  }

  const bus: Bus = {
    on: (pattern, handler, options = {}) =>
      register('on', { pattern, handler, options } as unknown as Registration),

    publish: (topic, data, options) => publisher.publish(topic, data, { options, run: core.caller }),

    connect: (source) => connect(core, publisher, source),

    observe(pattern) {
      check('observe', 'pattern', pattern, aName);
      return core.router.route(pattern, Number.MAX_VALUE).pipe(
        map(({ event }) => event as never),
        takeUntil(core.closed$),
      );
    },

    stream(pattern, given = {}) {
      const options = streamListenerOptions(given as ListenerOptions);
      options.name ??= pattern;
      return createStream((parts) => register('stream', { pattern, options, ...parts })) as never;
    },

    async start() {
      if (core.state !== 'open') throw new BusClosedError('Cannot start: the bus was shut down');
      await publisher.link?.start();
    },

    idle: () =>
      core.caller
        ? Promise.reject(new Error('idle() was called inside a handler, where it would wait for itself'))
        : core.whenIdle(),

    async shutdown(options = {}) {
      checkOptions('shutdown', options, { timeoutMs: orNull(milliseconds(0)) });
      const { timeoutMs = 30_000 } = options;
      return shutdown.begin(timeoutMs);
    },

    stats: () => ({
      slots: core.runner.semaphore.slots,
      inFlight: core.runner.runs.size,
      waiting: core.runner.semaphore.waiting,
      backlog: core.backlog.size,
      backgroundTasks: publisher.tasks.pending,
      inlineFallbacks: publisher.inlineFallbacks,
      refused: publisher.refused,
      outcomes: { ...core.outcomes },
      listeners: Array.from(core.listeners.values(), (listener) => listener.stats()),
    }),

    listeners: () => Array.from(core.listeners.values(), (listener) => listener.details()),
    running: () => core.running(),
    activity$: core.activity.asObservable(),
    scheduler: core.settings.scheduler,
  };
  const internals: BusInternals = {
    get state() {
      return core.state;
    },
    get isIdle() {
      return core.isIdle;
    },
    get caller() {
      return core.caller;
    },
    backlog: core.backlog,
    semaphore: core.runner.semaphore,
    transport: core.settings.transport,
    workEnded$: core.backlog.eased$,
    closing$: core.closing$,
    runningWork: () =>
      core.runner.runs.toArray().map((run) => ({
        token: run,
        listener: (run.delivery!.scope.hooks as unknown as Listener).details(),
        timeoutMs: run.timeoutMs,
        waitsOnBus: run.publishing || run.sleeps > 0,
        timeOut: () => run.timeOut(),
      })),
    warn: (warning) => core.warn(warning),
    offer: (topic, data) => publisher.accept(topic, data, { options: { background: true }, run: undefined }),
    deliverTo(subscription, topic, data) {
      const subscriber = core.listeners.get(subscription)?.entrance;
      if (!subscriber || core.state !== 'open') return;
      const event = publisher.createEvent(topic, data);
      const scope = core.ambient?.capture();
      core.fanOut.dispatch(new Publication(event, event.time, scope, undefined, noop, undefined), [
        { subscriber },
      ]);
    },
    cancel(subscription) {
      subscription.unsubscribe();
      for (const { delivery } of core.runner.runs.toArray()) {
        const listener = delivery?.scope.hooks as Listener | undefined;
        if (listener?.subscription === subscription) delivery?.settle('cancelled');
      }
    },
    abortDrain: () => shutdown.giveUp(),
  };
  return Object.assign(bus, { [INTERNALS]: internals });
}
