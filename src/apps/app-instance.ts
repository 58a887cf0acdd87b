import { count, defer, filter, firstValueFrom, of, takeUntil, throwError, timeout } from 'rxjs';
import type { RunningHandler } from '../bus/index.js';
import { internalsOf } from '../bus/internals.js';
import { createAppApi } from './app-api.js';
import { AppListeners } from './app-listeners.js';
import type { AppClass } from './app.js';
import { createAppBus } from './create-app-bus.js';
import { AppJobs } from './jobs/app-jobs.js';
import { createLogger, type Logger } from './logger.js';
import type { Surroundings } from './surroundings.js';

/** One version of one app, from its constructor to its `onShutdown`. */
export class AppInstance {
  readonly listeners: AppListeners;
  readonly jobs: AppJobs;
  readonly #name: string;
  readonly #surroundings: Surroundings;
  readonly #logger: Logger;
  readonly #ended = new AbortController();
  #app: InstanceType<AppClass> | undefined;

  constructor(name: string, surroundings: Surroundings) {
    this.#name = name;
    this.#surroundings = surroundings;
    this.#logger = createLogger(name, () => surroundings.bus.scheduler.now(), surroundings.log);
    this.listeners = new AppListeners(name, surroundings.bus);
    this.jobs = new AppJobs(name, surroundings, this.listeners);
  }

  async initialize(appClass: AppClass<unknown>, config: unknown): Promise<void> {
    const { listeners, jobs } = this;
    const [name, surroundings, logger] = [this.#name, this.#surroundings, this.#logger];
    const app = new appClass({
      name,
      config,
      bus: createAppBus({ app: name, surroundings, listeners, jobs, logger }),
      api: createAppApi(name, surroundings),
      logger,
      signal: this.#ended.signal,
    });
    await this.#runHook('onInitialize', app);
    this.#app = app;
  }

  /** Takes the place of `old` at one moment. Resolves when that has shut down. */
  replace(old: AppInstance): Promise<void> {
    const holds = old.listeners.openHolds();
    this.jobs.predecessors = old.jobs.list();
    const retired = old.shutDown();
    this.listeners.attachments.release();
    this.listeners.takeOver(holds);
    this.jobs.predecessors = [];
    return retired;
  }

  /** Ends its listeners. For an app that did not start, that is all there is to do. */
  end(): void {
    this.listeners.all.unsubscribe();
    this.#ended.abort();
  }

  /** Ends its listeners, and calls `onShutdown` once their handlers have returned. It never rejects. */
  async shutDown(): Promise<void> {
    const cancelled = (): number => this.#surroundings.bus.stats().outcomes.cancelled ?? 0;
    this.listeners.endBatches();
    const before = cancelled();
    this.end();
    const count = cancelled() - before;
    if (count > 0) this.#logger.warn(`Stopping this version cancelled ${count} of its waiting deliveries`);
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
        'For a long wait use runIn, which ends with its version',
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
