import { resolve } from 'node:path';
import { aName, check, checkOptions, wholeNumber } from '../../support/check.js';
import { appValues, type AppValues } from './app-values.js';
import type { Connection } from './connection.js';
import { asStoreError, StoreError } from './errors.js';
import { readFailureHistory, readFailures, writeFailures } from './failures.js';
import { readListeners, writeListeners } from './listeners.js';
import type { FailureHistory, Store } from './records.js';
import { StoreFile } from './store-file.js';

export interface StoreOptions {
  /** How many failures to keep. The listener that has the most gives up its oldest. The default is 10,000. */
  maxFailures?: number | undefined;
  /** How long to keep a failure. The default is 7 days. */
  maxFailureAgeMs?: number | undefined;
}

/** A store in a SQLite file, which also holds what apps remember. */
export interface SqliteStore extends Store, AppValues {
  failureHistory(limit: number): Promise<FailureHistory>;
}

/**
 * Opens the store, and makes or migrates its file. It rejects if the driver is missing, or if a newer
 * Headgate or another program wrote the file. One that is locked, full or corrupt must not keep a bus from
 * starting, so that fault comes from each later call instead, for as long as it lasts.
 *
 * @example
 * const store = await openStore('headgate.db');
 * const monitor = await startMonitor(bus, { store });
 */
export async function openStore(path: string, options: StoreOptions = {}): Promise<SqliteStore> {
  check('openStore', 'path', path, aName);
  checkOptions('openStore', options, { maxFailures: wholeNumber(0), maxFailureAgeMs: wholeNumber(1) });
  const { maxFailures = 10_000, maxFailureAgeMs = 7 * 86_400_000 } = options;
  // An absolute path is never taken for the address of a libsql server.
  const file = path === ':memory:' ? path : resolve(path);
  const storeFile = new StoreFile(file);
  let last: Promise<unknown> = Promise.resolve();
  let closed = false;

  /** Calls take turns, because they share one connection and its transaction. */
  function use<Result>(work: (db: Connection) => Promise<Result>): Promise<Result> {
    if (closed) return Promise.reject(new StoreError('closed', `The store ${file} was closed`));
    const result = last
      .then(async () => work(await storeFile.connection()))
      .catch((cause: unknown) => {
        throw asStoreError(file, cause);
      });
    last = result.catch(() => {});
    return result;
  }

  await use(async () => {}).catch(async (error: StoreError) => {
    if (!['no_driver', 'newer', 'foreign'].includes(error.code)) return;
    await storeFile.close();
    throw error;
  });

  return {
    write: (batch) =>
      use((db) =>
        db.transaction(async () => {
          await writeListeners(db, batch);
          await writeFailures(db, batch, { maxFailures, maxFailureAgeMs });
        }),
      ),
    listeners: () => use(readListeners),
    async failures(limit) {
      check('failures', 'limit', limit, wholeNumber(0));
      return use((db) => readFailures(db, limit));
    },
    async failureHistory(limit) {
      check('failureHistory', 'limit', limit, wholeNumber(0));
      return use((db) => readFailureHistory(db, limit));
    },
    ...appValues(use),
    async close() {
      closed = true;
      await last;
      await storeFile.close();
    },
  };
}
