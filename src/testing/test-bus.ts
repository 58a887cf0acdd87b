import type { Bus } from '../bus/bus.js';
import { createBus } from '../bus/create-bus.js';
import { internalsOf, watch } from '../bus/internals.js';
import type { AnyEvents, BusEvent, EventFor } from '../bus/events.js';
import { createFlow, type Flow } from '../bus/flow/flow.js';
import type { BusOptions } from '../bus/options.js';
import type { Activity } from '../bus/stats.js';
import { anObject, check } from '../support/check.js';
import { advanceClock } from './advance.js';
import { ContextClock } from './context-clock.js';
import { saturate } from './saturate.js';
import { VirtualClock } from './virtual-clock.js';

export interface TestBusOptions extends Omit<BusOptions, 'scheduler'> {
  /** Where the virtual clock starts, in milliseconds. The default is 0. */
  startTime?: number | undefined;
}

/** A settled delivery, as `activity$` reports it, with the event's data. */
export type RecordedDelivery<Events = AnyEvents> = Activity & { data: EventFor<Events, '*'>['data'] };

/**
 * A real bus on a virtual clock, which remembers what it did. RxJS's timers follow that clock in its handlers, flows
 * and connected sources. Every member may be destructured.
 */
export interface TestBus<Events = AnyEvents> extends Bus<Events> {
  readonly scheduler: VirtualClock;
  /** Moves the clock on, and fires each timer in turn. `advance(0)` only lets promises settle. */
  readonly advance: (ms: number) => Promise<void>;
  /** Takes every slot, so that `block` listeners wait and `drop_newest` ones drop. Returns the release. */
  readonly saturate: () => () => void;
  /** Every event that has fanned out, oldest first. The array grows in place. */
  readonly events: readonly EventFor<Events, '*'>[];
  /** Every delivery, in the order in which they settled. The array grows in place. */
  readonly deliveries: readonly RecordedDelivery<Events>[];
}

/**
 * Makes a bus for example tests.
 *
 * @example
 * const bus = createTestBus<{ typed: string }>();
 * bus.on('typed', search, { debounceMs: 300 });
 * await bus.publish('typed', 'h');
 * await bus.advance(300);
 * bus.deliveries; // [{ topic: 'typed', data: 'h', outcome: 'handled', ... }]
 */
export function createTestBus<Events extends object = AnyEvents>(
  options: TestBusOptions = {},
): TestBus<Events> {
  check('createTestBus', 'options', options, anObject);
  const { startTime = 0, ...busOptions } = options;
  check('createTestBus', 'startTime', startTime, ['a time in milliseconds', Number.isFinite]);
  check('createTestBus', 'scheduler', (options as BusOptions).scheduler, [
    'left out, because a test bus has its own clock',
    (value) => value === undefined,
  ]);
  const clock = new VirtualClock(startTime);
  const bus = createBus({ ...busOptions, scheduler: clock });

  const events: BusEvent[] = [];
  const deliveries: RecordedDelivery[] = [];
  const dataById = new Map<string, unknown>();
  watch(bus, '*').subscribe((event) => {
    events.push(event);
    dataById.set(event.id, event.data);
  });
  bus.activity$.subscribe((activity) =>
    deliveries.push({ ...activity, data: dataById.get(activity.eventId) }),
  );

  const context = new ContextClock(clock);
  const onClock = <Call extends (...args: never[]) => unknown>(call: Call): Call =>
    ((...args) => context.run(() => call(...args))) as Call;
  const testBus: TestBus = {
    ...bus,
    on: onClock(bus.on),
    from: (pattern) => flowOnClock(bus.from(pattern) as Flow<unknown>, context) as never,
    stream: onClock(bus.stream),
    publish: onClock(bus.publish),
    connect: onClock(bus.connect),
    start: onClock(bus.start),
    shutdown: onClock(bus.shutdown),
    scheduler: clock,
    advance: onClock((ms: number) => advanceClock(clock, ms)),
    saturate: () => onClock(saturate(internalsOf(bus))),
    events,
    deliveries,
  };
  // The event map exists only for the compiler.
  return testBus as unknown as TestBus<Events>;
}

/** The same flow, subscribed on the clock, since an operator such as `bufferTime` sets its first timer then. */
function flowOnClock(source: Flow<unknown>, context: ContextClock): Flow<unknown> {
  return createFlow((operators, handler, options) => {
    const flow = operators.reduce((piped, operator) => piped.pipe(operator as never), source);
    return context.run(() => flow.listen(handler, options));
  });
}
