import { count, defer, filter, firstValueFrom, of, takeUntil, throwError, timeout } from 'rxjs';
import type { RunningHandler } from '../bus/index.js';
import { internalsOf } from '../bus/internals.js';
import type { Agenda } from './agenda.js';
import { createAppApi } from './app-api.js';
import { AppListeners } from './listeners/app-listeners.js';
import { dropOutdatedHolds } from './listeners/stored-holds.js';
import type { AppClass } from './app.js';
import { createAppBus } from './create-app-bus.js';
import { AppJobs } from './jobs/app-jobs.js';
import type { Logger } from './logger.js';
import { VersionStore } from './store/version-store.js';
import type { Surroundings } from './surroundings.js';

/** One version of one app, from its constructor to its `onShutdown`. */
export class AppInstance {
  readonly agenda: Agenda;
  readonly #listeners: AppListeners;
  readonly #jobs: AppJobs;
  readonly #store: VersionStore;
  readonly #name: string;
  readonly #surroundings: Surroundings;
  readonly #logger: Logger;
  readonly #ended = new AbortController();
  /** Resolves when the versions before this one have shut down. A reload does not wait for that. */
  #predecessors: Promise<unknown> | undefined;
  #app: InstanceType<AppClass> | undefined;

  constructor(agenda: Agenda, surroundings: Surroundings) {
    this.agenda = agenda;
    this.#name = agenda.app;
    this.#surroundings = surroundings;
    this.#logger = agenda.logger;
    this.#listeners = new AppListeners(agenda.app, surroundings.bus);
    this.#jobs = new AppJobs(agenda, surroundings, this.#listeners);
    this.#store = new VersionStore(surroundings.store, agenda.logger);
  }

  /** With no old version to cover for it, an app listens from the moment that it asks to. */
  listenAtOnce(): void {
    this.#listeners.attachments.release();
  }

  async initialize(appClass: AppClass<unknown>, config: unknown): Promise<void> {
    const { agenda } = this;
    const { signal } = this.#ended;
    const surroundings = this.#surroundings;
    const opened = agenda.open();
    const app = new appClass({
      name: this.#name,
      config,
      bus: createAppBus({ agenda, surroundings, listeners: this.#listeners, jobs: this.#jobs }),
      api: createAppApi(this.#name, { ...surroundings, store: this.#store }, signal),
      logger: this.#logger,
      signal,
    });
    await this.#runHook('onInitialize', app);
    await opened;
    this.#store.initialized();
    this.#app = app;
  }

  /** Takes the place of `old` at one moment. */
  replace(old: AppInstance): void {
    old.#lastCall();
    const holds = old.#listeners.holds();
    // A stored timer fires again by itself.
    const timers = this.agenda.storedTimers.ids();
    const waiting = old.#listeners.waitingEvents().filter(([, { id }]) => !timers.has(id));
    old.#store.successor = this.#store;
    const cancelled = old.#cancelAll(() => old.#jobs.retire());
    this.#predecessors = old.#shutDown().then(() => old.#predecessors);
    this.#listeners.attachments.release();
    this.#listeners.takeOver(holds);
    const taken = waiting.filter(([name, event]) => this.#listeners.takeEvent(name, event));
    this.#warnOfCancelled(cancelled - taken.length);
  }

  /** Makes the `immediate` runs, and starts the repeating jobs and the stored timers. */
  start(): void {
    this.agenda.versionStarted();
    this.#listeners.firstRuns.release();
    dropOutdatedHolds(this.agenda.storedHolds, this.#surroundings);
  }

  /** Ends a version that has failed to start. */
  abandon(): void {
    this.#jobs.endAll();
    this.#end();
  }

  #end(): void {
    this.#listeners.end();
    this.#ended.abort();
  }

  /** The app is about to stop. Stores its open holds, and names what it has promised to do and will not do. */
  putTimersAway(): void {
    if (this.agenda.isStopped || this.#surroundings.isReplay) return;
    for (const name of this.agenda.jobs.waitingOnce()) this.agenda.warnOfDropped(name);
    if (this.#surroundings.hasStore) return this.#listeners.storeHolds();
    for (const [name, { immediate, holds }] of this.#listeners.holds()) {
      if (immediate || !holds.some(({ stage }) => stage === 'open')) continue;
      this.#logger.warn(
        `The forMs hold of '${name}' is dropped, because the app stops before its time and nothing is stored. ` +
          'For a hold that goes on after a restart, use a database, or set immediate',
      );
    }
  }

  /** Stops the app, with no version to follow. It never rejects. */
  async unload(): Promise<void> {
    this.putTimersAway();
    this.#lastCall();
    this.#warnOfCancelled(this.#cancelAll(() => this.agenda.stop()));
    await this.#shutDown();
    await this.#predecessors;
    await this.agenda.close();
  }

  /** Gives its listeners the events that were published for them, and its handlers the batches that are filling. */
  #lastCall(): void {
    internalsOf(this.#surroundings.bus).catchUp();
    this.#listeners.endBatches();
  }

  /** Ends its listeners and jobs, and returns how many deliveries that has cancelled. */
  #cancelAll(endJobs: () => void): number {
    const cancelled = (): number => this.#surroundings.bus.stats().outcomes.cancelled ?? 0;
    const before = cancelled();
    endJobs();
    this.#end();
    return cancelled() - before;
  }

  #warnOfCancelled(count: number): void {
    if (count > 0) this.#logger.warn(`Stopping this version cancelled ${count} of its waiting deliveries`);
  }

  /** Calls `onShutdown` once its handlers have returned. It never rejects. */
  async #shutDown(): Promise<void> {
    const app = this.#app;
    this.#app = undefined;
    if (!app) return;
    await this.#handlersReturned();
    await this.#runHook('onShutdown', app).catch((error: unknown) => {
      this.#logger.error('onShutdown failed:', error);
    });
  }

  async #handlersReturned(): Promise<void> {
    const { bus, hookTimeoutMs } = this.#surroundings;
    // The next version has the same name, but it has not begun yet.
    const own = new Set(
      bus.running().flatMap(({ app, listenerId }) => (app === this.#name ? listenerId : [])),
    );
    if (own.size === 0) return;
    const running = (): RunningHandler[] => bus.running().filter(({ listenerId }) => own.has(listenerId));
    // A handler that `restart` has cancelled settles before it returns, so no activity tells of its end.
    const returned = internalsOf(bus).workEnded$.pipe(
      takeUntil(bus.activity$.pipe(count())),
      filter(() => running().length === 0),
      timeout({ first: hookTimeoutMs, scheduler: bus.scheduler, with: () => of(undefined) }),
    );
    await firstValueFrom(returned, { defaultValue: undefined });
    const names = new Set(running().map(({ listener }) => `'${listener}'`));
    if (names.size === 0) return;
    this.#logger.warn(
      `Handlers of a version that was stopped still run after ${hookTimeoutMs} ms: ${[...names].join(', ')}. ` +
        'For a long wait use runIn or publishAt',
    );
  }

  #runHook(hook: 'onInitialize' | 'onShutdown', app: InstanceType<AppClass>): Promise<void> {
    const { bus, hookTimeoutMs } = this.#surroundings;
    const tooSlow = (): Error => new Error(`${hook} did not return within ${hookTimeoutMs} ms`);
    return firstValueFrom(
      defer(async () => app[hook]()).pipe(
        timeout({ first: hookTimeoutMs, scheduler: bus.scheduler, with: () => throwError(tooSlow) }),
      ),
    );
  }
}
