import { Observable, takeUntil } from 'rxjs';
import { resize } from '../engine/slots/semaphore.js';
import { check, checkOptions, milliseconds, orNull, wholeNumber } from '../support/check.js';
import type { Bus } from './bus.js';
import { Core } from './core.js';
import { BusClosedError } from './errors.js';
import type { AnyEvents, BusEvent } from './events.js';
import { INTERNALS } from './internals-key.js';
import { Shutdown } from './lifecycle/shutdown.js';
import { identify } from './listening/accounts.js';
import { firstDelivery } from './listening/delivery.js';
import { createFlow } from './flow/flow.js';
import { detailsOf, statsOf } from './listening/describe.js';
import { Listeners } from './listening/listeners.js';
import type { AnyHandler } from './listening/registration.js';
import { createStream } from './listening/stream.js';
import { patternsFrom, settingsFrom, type BusOptions, type ListenerOptions } from './options.js';
import { connect } from './publishing/connect.js';
import { Publisher } from './publishing/publisher.js';
import type { RunningHandler } from './stats.js';

/**
 * Makes a bus. Every limit is on by default.
 *
 * @example
 * const bus = createBus<{ 'order.placed': Order }>();
 * bus.on('order.*', async (event) => bill(event.data));
 * await bus.publish('order.placed', order);
 */
export function createBus<Events extends object = AnyEvents>(busOptions: BusOptions = {}): Bus<Events> {
  const core = new Core(settingsFrom(busOptions));
  const publisher = new Publisher(core);
  const listeners = new Listeners(publisher);
  const shutdown = new Shutdown(core, listeners);

  const bus: Bus = {
    on: (pattern, handler, options = {}) =>
      listeners.add('on', {
        patterns: patternsFrom('on', pattern),
        operators: [],
        handler: handler as AnyHandler,
        options: options as ListenerOptions<unknown>,
      }),

    from(pattern) {
      const patterns = patternsFrom('from', pattern);
      return createFlow((operators, handler, options, call) =>
        listeners.add(call, { patterns, operators, handler, options }),
      ) as never;
    },

    publish: (topic, data, options) => publisher.publish(topic, data, options, core.ambient.caller),

    connect: (source, options) => connect(publisher, source, options),

    observe(pattern, passive?: unknown) {
      const patterns = patternsFrom('observe', pattern);
      return new Observable<BusEvent>((subscriber) => {
        if (passive !== INTERNALS) core.join({ subscription: subscriber });
        return core.router.add(patterns, Number.MAX_VALUE, {
          receive: ({ event }) => subscriber.next(event),
        });
      }).pipe(takeUntil(core.closed$)) as never;
    },

    stream(pattern, given = {}) {
      const patterns = patternsFrom('stream', pattern);
      return createStream(
        (handler, options) => listeners.add('stream', { patterns, operators: [], handler, options }),
        given as ListenerOptions,
        (event) => event as BusEvent,
      );
    },

    async start() {
      if (core.state !== 'open') throw new BusClosedError('Cannot start: the bus was shut down');
      await publisher.link?.start();
    },

    setSlots(slots) {
      check('setSlots', 'slots', slots, wholeNumber(1));
      resize(core.semaphore, slots);
    },

    idle: () =>
      core.ambient.caller
        ? Promise.reject(new Error('idle() was called inside a handler, where it would wait for itself'))
        : core.whenIdle(),

    async shutdown(options = {}) {
      checkOptions('shutdown', options, { timeoutMs: orNull(milliseconds(0)) });
      const { timeoutMs = 30_000 } = options;
      return shutdown.begin(timeoutMs);
    },

    stats: () => ({
      slots: core.semaphore.slots,
      inFlight: core.runner.attempts.size,
      waiting: core.semaphore.waiting,
      saturations: core.semaphore.saturations,
      backlog: core.backlog.size,
      backgroundTasks: publisher.tasks.pending,
      inlineFallbacks: publisher.inlineFallbacks,
      refused: publisher.refused,
      outcomes: { ...core.outcomes },
      listeners: listeners.all().map(statsOf),
    }),

    listeners: () => listeners.all().map(detailsOf),
    running: () => running(core),
    activity$: core.activity.asObservable(),
    scheduler: core.settings.scheduler,
  };
  // The event map exists only for the compiler.
  return Object.assign(bus, {
    [INTERNALS]: { publisher, listeners, shutdown },
  }) as unknown as Bus<Events>;
}

function running({ runner: { attempts, clock }, semaphore: shared }: Core): RunningHandler[] {
  const now = clock.now();
  const toWallTime = clock.scheduler.now() - now;
  return attempts.toArray().map(({ job, hold, sleeps, semaphore }) => {
    const waitingOn = hold?.publishes ? 'publish' : sleeps > 0 && 'sleep';
    return Object.assign(
      identify(firstDelivery(job!.ticket!)),
      { since: Math.round((job!.since ?? now) + toWallTime), borrowed: !!hold?.lender },
      semaphore !== shared && { reserved: true },
      waitingOn && { waitingOn },
    ) as RunningHandler;
  });
}
