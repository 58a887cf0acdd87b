import type { AppClass } from '../../apps/app.js';
import { aTable, checkEvent, type Command, type ServiceCall } from '../../apps/home/home.js';
import type { StartingStates } from '../../apps/home/local-home.js';
import { locationRules, type HomeLocation } from '../../apps/home/location.js';
import { otherEvent, serviceCallEvent, type Context, type EntityState } from '../../apps/home/state.js';
import { valuesInMemory } from '../../apps/store/app-store.js';
import { Host, type ConfigArgument } from '../../apps/host.js';
import type { ScheduledJob } from '../../apps/jobs/jobs.js';
import type { LogEntry } from '../../apps/logger.js';
import { createBus, type Bus, type BusOptions } from '../../bus/index.js';
import { aBoolean, aFunction, aName, check, checkOptions, withMethod } from '../../support/check.js';
import { advanceClock, settle } from '../advance.js';
import { setRxjsClock } from '../rxjs-clock.js';
import { VirtualClock } from '../virtual-clock.js';
import { UnreliableHome } from './unreliable-home.js';

/** The default `timeZone` is UTC, so that a test passes everywhere. */
export interface TestHomeOptions extends HomeLocation {
  /** What the home is like before any app loads. These fire nothing. */
  states?: StartingStates | undefined;
  /** Where the clock starts. The default is the first moment of 2025, UTC. */
  start?: Date | undefined;
  /** Makes `turn_on` and its like change the states of the entities that they name. */
  obeyCalls?: boolean | undefined;
  /** Options for the bus. With an `onError`, a handler that fails no longer fails the test. */
  bus?: Omit<BusOptions, 'scheduler' | 'transport'> | undefined;
}

/**
 * A home on a virtual clock. Each async method resolves when the apps have done all that they can without
 * more time passing, and rejects if a handler failed meanwhile. Every member may be destructured.
 */
export interface TestHome {
  /** Starts an app under its class's name. Loading a class of the same name again is a reload. */
  readonly load: <Config>(
    appClass: AppClass<Config>,
    ...config: ConfigArgument<NoInfer<Config>>
  ) => Promise<void>;
  /** Stops an app as the end of the process would. Its store is kept, so a later `load` is a restart. */
  readonly unload: (appClass: AppClass<never>) => Promise<void>;
  /** Attributes carry over unless given. With a `userId`, the change is that person's. */
  readonly setState: (
    entityId: string,
    state: string | number,
    attributes?: Record<string, unknown>,
    context?: Partial<Context>,
  ) => Promise<void>;
  readonly removeState: (entityId: string) => Promise<void>;
  readonly getState: (entityId: string) => EntityState | undefined;
  /** Tells the apps that someone else has called a service. */
  readonly fireServiceCall: (
    domain: string,
    service: string,
    data?: Record<string, unknown>,
  ) => Promise<void>;
  /** Fires `hass.event.TYPE`. */
  readonly fireEvent: (type: string, data?: Record<string, unknown>) => Promise<void>;
  /** Begins an outage: the apps see no change, miss each event, and their calls wait for up to 30 s. */
  readonly disconnect: () => Promise<void>;
  /** Ends it, and publishes how the states differ. After a restart of the server, every state is dated anew. */
  readonly reconnect: (options?: { restarted?: boolean | undefined }) => Promise<void>;
  /** Moves the clock on, and fires each job, hold, debounce, retry and `ctx.sleep` at its time. */
  readonly advance: (ms: number) => Promise<void>;
  /** Decides what the apps' calls of one `'domain.service'` throw, or return under `returnResponse`. */
  readonly mockService: (name: string, respond: (call: ServiceCall) => unknown) => void;
  /** Answers `api.send` for one type of command, or `api.subscribe` with an Observable. Without a mock they fail. */
  readonly mockCommand: (type: string, respond: (command: Command) => unknown) => void;
  /** The service calls of the apps, oldest first. */
  readonly calls: ServiceCall[];
  /** The events that the apps fired, oldest first. */
  readonly events: { type: string; data: Record<string, unknown>; time: number }[];
  readonly jobs: () => ScheduledJob[];
  readonly logs: LogEntry[];
  readonly bus: Bus;
  /** Shuts down as `headgate run` does: it drains, then calls each `onShutdown`. */
  readonly stop: () => Promise<void>;
}

export function createTestHome(options: TestHomeOptions = {}): TestHome {
  checkOptions('createTestHome', options, {
    states: aTable,
    start: withMethod('a Date', 'getTime'),
    obeyCalls: aBoolean,
    ...locationRules,
    bus: aTable,
  });
  const clock = new VirtualClock(options.start?.getTime() ?? Date.UTC(2025, 0, 1));
  const failures: unknown[] = [];
  const onError = options.bus?.onError ?? ((error: unknown): unknown => failures.push(error));
  const bus = createBus({ stallWarningMs: null, ...options.bus, onError, scheduler: clock });
  const { states, obeyCalls, timeZone = 'UTC', latitude, longitude, elevation } = options;
  const calls: ServiceCall[] = [];
  const events: TestHome['events'] = [];
  const logs: LogEntry[] = [];
  const home = new UnreliableHome(bus, {
    states,
    obeyCalls,
    onCall: (call) => calls.push(call),
    onRequest: (kind, type, data) => kind === 'fire' && events.push({ type, data, time: clock.now() }),
  });
  const log = (entry: LogEntry): void => void logs.push(entry);
  const host = new Host(bus, {
    home: home.forApps(),
    store: valuesInMemory(),
    log,
    timeZone,
    latitude,
    longitude,
    elevation,
  });
  const nameOf = (appClass: AppClass<never>): string => appClass.name || 'app';

  async function step(work: () => unknown): Promise<void> {
    const rxjsClock = setRxjsClock(clock);
    try {
      await work();
      await advanceClock(clock, 0);
    } finally {
      rxjsClock.unsubscribe();
    }
    const errors = failures.splice(0);
    if (errors.length > 1) throw new AggregateError(errors, `${errors.length} deliveries failed`);
    if (errors.length === 1) throw errors[0];
  }

  /** Lets time pass for as long as `work` needs it to. */
  async function runClockFor(work: Promise<unknown>): Promise<void> {
    let done = false;
    void Promise.allSettled([work]).then(() => (done = true));
    do await settle();
    while (!done && clock.fireNext());
    await work;
  }

  return {
    load: (appClass, ...[config]) => step(() => host.load(nameOf(appClass), appClass, config)),
    unload: (appClass) => step(() => runClockFor(host.unload(nameOf(appClass)))),
    setState: (entityId, state, attributes, given) =>
      step(() => {
        const context = given && { ...home.newContext(null), ...given };
        home.setState({ entityId, state, attributes, context });
      }),
    removeState: (entityId) => step(() => home.removeState(entityId)),
    getState: (entityId) => home.getState(entityId),
    fireServiceCall: (domain, service, data = {}) =>
      step(() => home.publish(serviceCallEvent(domain, service, data))),
    fireEvent: (type, data = {}) =>
      step(() => {
        checkEvent(type, data);
        home.publish(otherEvent(type, data));
      }),
    disconnect: () => step(() => home.disconnect()),
    reconnect: (given = {}) =>
      step(() => {
        checkOptions('reconnect', given, { restarted: aBoolean });
        home.reconnect(given.restarted ?? false);
      }),
    advance: (ms) => step(() => advanceClock(clock, ms)),
    mockService(name, respond) {
      check('mockService', 'name', name, ["'domain.service'", (value) => /^\w+\.\w+$/.test(String(value))]);
      check('mockService', 'respond', respond, aFunction);
      home.mocks.set(name, respond);
    },
    mockCommand(type, respond) {
      check('mockCommand', 'type', type, aName);
      check('mockCommand', 'respond', respond, aFunction);
      home.mocks.set(type, respond);
    },
    calls,
    events,
    jobs: () => host.jobs(),
    logs,
    bus,
    stop: () => step(() => runClockFor(bus.shutdown()).then(() => host.stop())),
  };
}
