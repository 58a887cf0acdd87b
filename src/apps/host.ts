import { noop, Subscription } from 'rxjs';
import type { AnyEvents } from '../bus/events.js';
import type { Bus } from '../bus/index.js';
import { internalsOf } from '../bus/internals.js';
import { aFunction, aName, check, checkOptions, milliseconds, withMethod } from '../support/check.js';
import { Clock } from '../support/clock.js';
import { messageOf } from '../support/message-of.js';
import { Agenda } from './agenda.js';
import { AppInstance } from './app-instance.js';
import { valuesInMemory, type ValueStore } from './store/app-store.js';
import { isAppClass, type AppClass } from './app.js';
import { followStates } from './home/follow-states.js';
import type { Home, HomeFeatures } from './home/home.js';
import { locationRules, placeOf, type HomeLocation, type Place } from './home/location.js';
import { StateCache } from './home/state-cache.js';
import type { ScheduledJob } from './jobs/jobs.js';
import { logToConsole, type LogEntry } from './logger.js';
import type { CommandSettings, Surroundings } from './surroundings.js';

/** A time zone or a coordinate that is set here wins over the home's own. */
export interface AppHostOptions extends HomeLocation {
  /** Without one, states come from the events on the bus, and service calls reject. */
  home?: Home | (Home & Partial<HomeFeatures>) | undefined;
  /** Keeps the values of `api.store`, the timers of `publishAt` and the progress of jobs and holds. The default is memory, for as long as the host lasts. */
  store?: ValueStore | undefined;
  /** Gets what apps log. The default writes all but `debug` to the console. */
  log?: ((entry: LogEntry) => void) | undefined;
  /** How long `onInitialize` and `onShutdown` may each take. The default is 30 s. */
  hookTimeoutMs?: number | undefined;
}

/** The config may be left out only if the app requires nothing of it. */
export type ConfigArgument<Config> = {} extends Config ? [config?: Config] : [config: Config];

/** Runs apps on one bus. Every member may be destructured. */
export interface AppHost {
  /**
   * Starts an app, or reloads the one of that name: its listeners are replaced at one moment, once the
   * new `onInitialize` has returned. On failure it rejects with `AppLoadError`, and nothing has changed.
   */
  readonly load: <Config>(
    name: string,
    appClass: AppClass<Config>,
    ...config: ConfigArgument<NoInfer<Config>>
  ) => Promise<void>;
  /** Ends an app's listeners, and resolves after its `onShutdown`. */
  readonly unload: (name: string) => Promise<void>;
  /** The jobs and stored timers of all apps, each with its next time. The monitor's `jobs` option takes this function. */
  readonly jobs: () => ScheduledJob[];
  /** Unloads every app. To drain first, await `bus.shutdown()` before it. */
  readonly stop: () => Promise<void>;
}

/** An app's constructor or `onInitialize` threw, or took too long. `cause` is the error. */
export class AppLoadError extends Error {
  override readonly name = 'AppLoadError';
}

export function createAppHost<Events = AnyEvents>(bus: Bus<Events>, options: AppHostOptions = {}): AppHost {
  const host = new Host(bus as unknown as Bus, options);
  return {
    load: (name, appClass, ...[config]) => host.load(name, appClass, config),
    unload: (name) => host.unload(name),
    jobs: () => host.jobs(),
    stop: () => host.stop(),
  };
}

function homeOnBus(bus: Bus): Surroundings['home'] {
  const cache = new StateCache();
  return {
    ...followStates(bus, cache),
    getState: cache.getState,
    getStates: cache.getStates,
    callService: (domain, service) =>
      Promise.reject(new Error(`Cannot call ${domain}.${service}: no Home Assistant is configured`)),
  };
}

/** The host, with the controls that the command line needs and users do not. */
export class Host {
  readonly #surroundings: Surroundings;
  readonly #apps = new Map<string, AppInstance>();
  /** The last load or unload of each name. The next one waits for it. */
  readonly #turns = new Map<string, Promise<void>>();
  #stopped: Promise<void> | undefined;

  constructor(bus: Bus, options: AppHostOptions, settings: CommandSettings = {}) {
    const { closing$ } = internalsOf(bus);
    checkOptions('createAppHost', options, {
      home: withMethod('{ getState, getStates, callService }', 'callService'),
      store: withMethod('what openStore resolves to', 'getValue', 'setValue', 'deleteValue'),
      ...locationRules,
      log: aFunction,
      hookTimeoutMs: milliseconds(1),
    });
    const { log = logToConsole, hookTimeoutMs = 30_000, store = valuesInMemory() } = options;
    const home: Surroundings['home'] = options.home ?? homeOnBus(bus);
    const place = (): Place => placeOf(options, home.getLocation?.());
    this.#surroundings = {
      bus,
      clock: new Clock(bus.scheduler),
      home,
      store,
      hasStore: !!options.store && !settings.cannotStore,
      place,
      log,
      hookTimeoutMs,
      homeTime: () => bus.scheduler.now(),
      ...settings,
      timers: new Subscription(),
    };
    this.#surroundings.timers.add(closing$.subscribe(() => this.endTimers()));
  }

  async load(name: string, appClass: unknown, config: unknown = {}): Promise<void> {
    check('load', 'name', name, aName);
    check('load', 'the app', appClass, ['a class that extends App', isAppClass]);
    return this.#inTurn(name, () => this.#start(name, appClass as AppClass<unknown>, config));
  }

  unload(name: string): Promise<void> {
    return this.#inTurn(name, async () => {
      const app = this.#apps.get(name);
      this.#apps.delete(name);
      await app?.unload();
    });
  }

  jobs(): ScheduledJob[] {
    return [...this.#apps.values()].flatMap(({ agenda }) => agenda.list());
  }

  /** Ends every `forMs` hold and job that is not yet due, now and from now on. */
  endTimers(): void {
    for (const app of this.#apps.values()) app.putTimersAway();
    this.#surroundings.timers.unsubscribe();
  }

  stop(): Promise<void> {
    this.endTimers();
    const names = new Set([...this.#apps.keys(), ...this.#turns.keys()]);
    return (this.#stopped ??= Promise.all(Array.from(names, (name) => this.unload(name))).then(noop));
  }

  async #start(name: string, appClass: AppClass<unknown>, config: unknown): Promise<void> {
    const old = this.#apps.get(name);
    const agenda = old?.agenda ?? new Agenda(name, this.#surroundings);
    const next = new AppInstance(agenda, this.#surroundings);
    try {
      if (this.#stopped) throw new Error('the host has stopped');
      if (!old) next.listenAtOnce();
      await next.initialize(appClass, config);
      if (old) next.replace(old);
    } catch (error) {
      if (!old) agenda.stop();
      next.abandon();
      if (!old) await agenda.close();
      throw new AppLoadError(`The app '${name}' failed to load: ${messageOf(error)}`, { cause: error });
    }
    this.#apps.set(name, next);
    next.start();
  }

  #inTurn(name: string, work: () => Promise<void>): Promise<void> {
    const done = this.#turns.get(name)?.then(work) ?? work();
    const turn = done.catch(noop).then(() => {
      if (this.#turns.get(name) === turn) this.#turns.delete(name);
    });
    this.#turns.set(name, turn);
    return done;
  }
}
