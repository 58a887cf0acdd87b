import { resolve } from 'node:path';
import { openStore, type SqliteStore, type StoreError } from '../../adapters/sqlite/index.js';
import type { ValueStore } from '../../apps/index.js';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import type { Config } from './config.js';
import type { Log } from './log.js';

export interface Storage {
  /** Absent where there is no file. */
  readonly store?: SqliteStore;
  readonly values: ValueStore;
  /** Why there is no file. */
  readonly cannotStore?: string;
}

/** With no file, a value must not seem to be kept. */
function withoutFile(cause: string): Storage {
  const refuse = (): Promise<never> => Promise.reject(new Error(`api.store cannot be used: ${cause}`));
  return { values: { getValue: refuse, setValue: refuse, deleteValue: refuse }, cannotStore: cause };
}

/** Opens the project's SQLite file, which is relative to `baseDir`. */
export async function openStorage(
  { storage, monitor }: Pick<Config, 'storage' | 'monitor'>,
  baseDir: string,
  log: Pick<Log, 'warn'>,
): Promise<Storage> {
  const database = storage?.database ?? monitor?.database ?? 'headgate.db';
  if (!database) return withoutFile('headgate.toml has database = false');
  try {
    const store = await openStore(resolve(baseDir, database));
    return { store, values: store };
  } catch (cause) {
    const wasAskedFor = !!storage || !!monitor;
    if (wasAskedFor && (cause as StoreError).code !== 'no_driver') {
      throw new CommandError(`[${storage ? 'storage' : 'monitor'}] ${messageOf(cause)}`, { cause });
    }
    log.warn(`${messageOf(cause)}. Nothing is stored. To do without, set database = false under [storage]`);
    return withoutFile(messageOf(cause));
  }
}
