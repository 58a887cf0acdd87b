import { map, takeUntil, type Subscription } from 'rxjs';
import { aHandler, aName, check, checkOptions, milliseconds, orNull } from '../operators/validate.js';
import type { Bus } from './bus.js';
import { connect } from './connect.js';
import { Core } from './core.js';
import { BusClosedError } from './errors.js';
import type { AnyEvents } from './events.js';
import { Listener, type Registration } from './listener.js';
import {
  checkListenerOptions,
  settingsFrom,
  streamListenerOptions,
  type BusOptions,
  type ListenerOptions,
} from './options.js';
import { Publisher } from './publisher.js';
import { Shutdown } from './shutdown.js';
import { createStream } from './stream.js';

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
  return assembleBus(options).bus as unknown as Bus<Events>;
}

/** A bus, with the controls that the command line and apps need and users do not. */
export interface Assembly {
  readonly bus: Bus;
  readonly core: Core;
  readonly publisher: Publisher;
  readonly shutdown: Shutdown;
}

export const assemblies = new WeakMap<object, Assembly>();

export function assembleBus(busOptions: BusOptions): Assembly {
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
  const assembly = { bus, core, publisher, shutdown };
  assemblies.set(bus, assembly);
  return assembly;
}
