import type { AppClass } from '../../apps/app.js';
import { aTable, noteServiceCall, type ServiceCall } from '../../apps/home/home.js';
import { LocalHome, type StartingStates } from '../../apps/home/local-home.js';
import { serviceCallEvent, type EntityState } from '../../apps/home/state.js';
import { Host, type ConfigArgument } from '../../apps/host.js';
import type { LogEntry } from '../../apps/logger.js';
import { createBus, type Bus, type BusOptions } from '../../bus/index.js';
import { aFunction, check, checkOptions, withMethod } from '../../support/check.js';
import { advanceClock, settle } from '../advance.js';
import { VirtualClock } from '../virtual-clock.js';

export interface TestHomeOptions {
  /** What the home is like before any app loads. These fire nothing. */
  states?: StartingStates;
  /** Where the clock starts. The default is the first moment of 2025, UTC. */
  start?: Date;
  /** Options for the bus. With an `onError`, a handler that fails no longer fails the test. */
  bus?: Omit<BusOptions, 'scheduler' | 'transport'>;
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
  /** Attributes carry over unless given. */
  readonly setState: (
    entityId: string,
    state: string | number,
    attributes?: Record<string, unknown>,
  ) => Promise<void>;
  readonly removeState: (entityId: string) => Promise<void>;
  readonly getState: (entityId: string) => EntityState | undefined;
  /** Tells the apps that someone else has called a service. */
  readonly fireServiceCall: (
    domain: string,
    service: string,
    data?: Record<string, unknown>,
  ) => Promise<void>;
  /** Moves the clock on, and fires each hold, debounce, retry and `ctx.sleep` at its time. */
  readonly advance: (ms: number) => Promise<void>;
  /** Decides what the apps' calls of one `'domain.service'` return or throw. By default they succeed. */
  readonly mockService: (name: string, respond: (call: ServiceCall) => unknown) => void;
  /** The service calls of the apps, oldest first. They change no state. */
  readonly calls: ServiceCall[];
  readonly logs: LogEntry[];
  readonly bus: Bus;
  /** Shuts down as `headgate run` does: it drains, then calls each `onShutdown`. */
  readonly stop: () => Promise<void>;
}

export function createTestHome(options: TestHomeOptions = {}): TestHome {
  checkOptions('createTestHome', options, {
    states: aTable,
    start: withMethod('a Date', 'getTime'),
    bus: aTable,
  });
  const clock = new VirtualClock(options.start?.getTime() ?? Date.UTC(2025, 0, 1));
  const failures: unknown[] = [];
  const onError = options.bus?.onError ?? ((error: unknown): unknown => failures.push(error));
  const bus = createBus({ stallWarningMs: null, ...options.bus, onError, scheduler: clock });
  const home = new LocalHome(bus, options.states ?? {});
  const mocks = new Map<string, (call: ServiceCall) => unknown>();
  const calls: ServiceCall[] = [];
  const logs: LogEntry[] = [];
  const host = new Host(bus, {
    log: (entry) => void logs.push(entry),
    home: {
      getState: home.cache.getState,
      getStates: home.cache.getStates,
      async callService(...given) {
        const call = noteServiceCall(clock.now(), ...given);
        calls.push(call);
        return mocks.get(`${call.domain}.${call.service}`)?.(call);
      },
    },
  });

  async function step(work: () => unknown): Promise<void> {
    await work();
    await advanceClock(clock, 0);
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
    load: (appClass, ...[config]) => step(() => host.load(appClass.name || 'app', appClass, config)),
    setState: (...update) => step(() => home.setState(...update)),
    removeState: (entityId) => step(() => home.removeState(entityId)),
    getState: home.cache.getState,
    fireServiceCall: (domain, service, data = {}) =>
      step(() => home.feed.publish(serviceCallEvent(domain, service, data))),
    advance: (ms) => step(() => advanceClock(clock, ms)),
    mockService(name, respond) {
      check('mockService', 'name', name, ["'domain.service'", (value) => /^\w+\.\w+$/.test(String(value))]);
      check('mockService', 'respond', respond, aFunction);
      mocks.set(name, respond);
    },
    calls,
    logs,
    bus,
    stop: () => step(() => runClockFor(bus.shutdown()).then(() => host.stop())),
  };
}
