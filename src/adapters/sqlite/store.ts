import { resolve } from 'node:path';
import { aName, check, checkOptions, wholeNumber } from '../../support/check.js';
import type { Connection } from './connection.js';
import { asStoreError, StoreError } from './errors.js';
import { readFailures, readListeners, writeFailures, writeListeners } from './queries.js';
import type { Store } from './records.js';
import { StoreFile } from './store-file.js';

export interface StoreOptions {
  /** How many failures to keep. The default is 10,000. */
  maxFailures?: number;
  /** How long to keep a failure. The default is 7 days. */
  maxFailureAgeMs?: number;
}

/**
 * Opens the monitor's store, and makes or migrates its file. It rejects a file that a newer Headgate or
 * another program wrote. One that is locked, full or corrupt must not keep a bus from starting, so that
 * fault comes from each later call instead, for as long as it lasts.
 *
 * @example
 * const store = await openStore('headgate.db');
 * const monitor = await startMonitor(bus, { store });
 */
export async function openStore(path: string, options: StoreOptions = {}): Promise<Store> {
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
    if (error.code !== 'newer' && error.code !== 'foreign') return;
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
    async close() {
      closed = true;
      await last;
      await storeFile.close();
    },
  };
}
