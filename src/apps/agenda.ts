import { messageOf } from '../support/message-of.js';
import { Jobs, type ScheduledJob } from './jobs/jobs.js';
import { StoredTimers } from './jobs/stored-timers.js';
import type { StoredHold } from './listeners/stored-holds.js';
import { createLogger, type Logger } from './logger.js';
import { valuesInMemory } from './store/app-store.js';
import { Notebook } from './store/notebook.js';
import type { Surroundings } from './surroundings.js';

/** What an app has promised to do later. It lasts from the app's first load to its unload, through reloads. */
export class Agenda {
  readonly logger: Logger;
  readonly jobs: Jobs;
  readonly storedTimers: StoredTimers;
  readonly storedHolds: Notebook<StoredHold>;
  readonly #notebooks: Notebook<unknown>[] = [];
  readonly #surroundings: Surroundings;
  #versions = 0;
  #stopped = false;

  constructor(
    readonly app: string,
    surroundings: Surroundings,
  ) {
    const { bus, log, cannotStore } = surroundings;
    const logger = (this.logger = createLogger(app, () => bus.scheduler.now(), log));
    const store = cannotStore ? valuesInMemory() : surroundings.store;
    const notebook = <Entry>(kind: string): Notebook<Entry> => {
      const made = new Notebook<Entry>(store, `${kind}:${app}`, (error) =>
        logger.warn(`The app's ${kind} cannot be read or stored: ${messageOf(error)}`),
      );
      this.#notebooks.push(made);
      return made;
    };
    this.#surroundings = surroundings;
    this.jobs = new Jobs(app, surroundings, logger, notebook('jobs'));
    this.storedTimers = new StoredTimers(app, surroundings, logger, notebook('timers'));
    this.storedHolds = notebook('holds');
  }

  /** The app or its host has stopped, so no timer that is set now would ring. */
  get isStopped(): boolean {
    return this.#stopped || this.#surroundings.timers.closed;
  }

  nextVersion(): number {
    return ++this.#versions;
  }

  list(): ScheduledJob[] {
    return [...this.jobs.list(), ...this.storedTimers.list()];
  }

  /** Reads what earlier runs have stored. It never rejects. */
  async open(): Promise<void> {
    await Promise.all(this.#notebooks.map((notebook) => notebook.open()));
  }

  versionStarted(): void {
    this.jobs.versionStarted();
    this.storedTimers.versionStarted();
  }

  warnOfDropped(name: string): void {
    if (this.#surroundings.isReplay) return;
    this.logger.warn(
      `The job '${name}' is dropped, because the app stops before its time. ` +
        'For a timer that outlasts a restart, use publishAt',
    );
  }

  /** Ends every job and timer. The app may still store timers, for its next start. */
  stop(): void {
    this.#stopped = true;
    this.storedTimers.stop();
    this.jobs.end('all');
  }

  /** Resolves when the store is up to date. It never rejects. */
  async close(): Promise<void> {
    await Promise.all(this.#notebooks.map((notebook) => notebook.close()));
  }
}
