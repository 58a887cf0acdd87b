import type { Logger } from '../logger.js';
import type { ValueStore } from './app-store.js';

/** The store as one version of an app uses it. It notices a value that is handed over too late. */
export class VersionStore implements ValueStore {
  /** That of the version which has replaced this one. */
  successor: VersionStore | undefined;
  readonly #store: ValueStore;
  readonly #logger: Logger;
  readonly #readAtStart = new Set<string>();
  #initializing = true;

  constructor(store: ValueStore, logger: Logger) {
    this.#store = store;
    this.#logger = logger;
  }

  initialized(): void {
    this.#initializing = false;
  }

  getValue(app: string, key: string): Promise<string | undefined> {
    if (this.#initializing) this.#readAtStart.add(key);
    return this.#store.getValue(app, key);
  }

  setValue(app: string, key: string, json: string): Promise<void> {
    this.#warnIfLate(key);
    return this.#store.setValue(app, key, json);
  }

  deleteValue(app: string, key: string): Promise<void> {
    this.#warnIfLate(key);
    return this.#store.deleteValue(app, key);
  }

  #warnIfLate(key: string): void {
    if (!this.successor || !this.successor.#readAtStart.delete(key)) return;
    this.#logger.warn(
      `The old version changed '${key}' in the store after the new one had read it in onInitialize, so the new ` +
        'one has an outdated value. Store a value whenever it changes, not in onShutdown, and read it where it is used',
    );
  }
}
