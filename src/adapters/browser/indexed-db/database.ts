import { openDB, type DBSchema, type IDBPDatabase, type IDBPTransaction } from 'idb';
import type { ConnectionContext, GroupRecord, RawMessage } from '../../../broker/adapter.js';
import { RefusedError } from '../../../broker/errors.js';
import { hasLocks } from '../locks.js';

/** Raise it with each change to `Schema`, and let `upgrade` carry over what every earlier version stored. */
const VERSION = 1;

/** The browser does not say that an open waits behind another's blocked request. This long a wait is taken so. */
const BLOCKED_MS = 5000;

export interface GroupRow {
  readonly id: number;
  name: string;
  /** The `id` of its latest entry. Ids rise in the order of commits, and none is used twice. */
  lastEntry: number;
  record?: GroupRecord;
}

/** A message in a group's queue, in one of its lanes, or among its dead letters. */
export interface Entry {
  readonly group: number;
  readonly lane: string;
  readonly id: number;
  /** The event's key, or `NO_LINE`. */
  readonly line: string;
  readonly time: number;
  readonly message: RawMessage & { readonly note?: string };
}

/** The line is a part of the key, so that a reader can pass over a line without loading its messages. */
export type EntryKey = [group: number, lane: string, id: number, line: string];

export const NO_LINE = '';
export const QUEUE = '#queue';
export const DEAD_LETTERS = '#dead-letters';

interface Schema extends DBSchema {
  groups: { key: number; value: GroupRow };
  entries: { key: EntryKey; value: Entry; indexes: { line: [group: number, lane: string, line: string] } };
}

export type Transaction<Mode extends IDBTransactionMode = 'readonly' | 'readwrite'> = IDBPTransaction<
  Schema,
  ['groups', 'entries'],
  Mode
>;

export const keyOf = ({ group, lane, id, line }: Entry): EntryKey => [group, lane, id, line];

function upgrade(db: IDBPDatabase<Schema>): void {
  db.createObjectStore('groups', { keyPath: 'id' });
  const entries = db.createObjectStore('entries', { keyPath: ['group', 'lane', 'id', 'line'] });
  entries.createIndex('line', ['group', 'lane', 'line']);
}

const REFUSALS: Record<string, string> = {
  QuotaExceededError:
    "the site's storage quota is full. What is stored stays, and makes room as it is handled",
  VersionError: 'a newer version of the page has upgraded the database. Reload this one',
  SecurityError: 'the browser does not allow this page to store data',
};

function explained(error: unknown): unknown {
  const refusal = error instanceof DOMException && REFUSALS[error.name];
  return refusal ? new RefusedError(refusal) : error;
}

/** A transaction can fail of the browser's closing before the event that tells of it. The words are Chromium's. */
const isForcedClose = (error: unknown): boolean =>
  error instanceof DOMException && /connection is closing/i.test(error.message);

/** One open connection to the database. */
export class Database {
  static async open(name: string, context: ConnectionContext): Promise<Database> {
    if (typeof indexedDB === 'undefined' || !hasLocks()) {
      throw new RefusedError(
        'it needs IndexedDB and Web Locks, which a browser has on HTTPS and on localhost',
      );
    }
    const { signal, lost, warn } = context;
    function gone(why: string): void {
      warn('lost', `${why}. Any events that it held are gone, and an empty one takes its place`);
      lost(new Error(why));
    }
    const terminated = (): void => gone("the browser closed the database, as it does to clear a site's data");
    const failed = (error: unknown): void =>
      !signal.aborted && isForcedClose(error) ? terminated() : lost(error);
    const blocked = (): void =>
      lost(
        new Error('an upgrade or a deletion of the database is blocked. Close the other tabs of this site'),
      );

    const timer = setTimeout(blocked, BLOCKED_MS);
    try {
      const db = await openDB<Schema>(name, VERSION, {
        upgrade,
        blocked,
        // Either ends the connection, and so lets the other's request go ahead.
        blocking: (_, version) =>
          version === null
            ? gone('the database was deleted')
            : lost(new Error('the database is being upgraded')),
        terminated,
      });
      if (signal.aborted) db.close();
      else signal.addEventListener('abort', () => db.close());
      return new Database(name, db, failed);
    } catch (error) {
      throw explained(error);
    } finally {
      clearTimeout(timer);
    }
  }

  private constructor(
    readonly name: string,
    private readonly db: IDBPDatabase<Schema>,
    private readonly lost: (error: unknown) => void,
  ) {}

  read<T>(work: (tx: Transaction<'readonly'>) => Promise<T>): Promise<T> {
    return this.#transact('readonly', 'default', work);
  }

  /** Resolves when all of the work is on disk, or with `relaxed` when it has committed. Otherwise none of it is done. */
  write<T>(
    work: (tx: Transaction<'readwrite'>) => Promise<T>,
    durability: IDBTransactionDurability = 'strict',
  ): Promise<T> {
    return this.#transact('readwrite', durability, work);
  }

  async #transact<Mode extends IDBTransactionMode, T>(
    mode: Mode,
    durability: IDBTransactionDurability,
    work: (tx: Transaction<Mode>) => Promise<T>,
  ): Promise<T> {
    let tx: Transaction<Mode> | undefined;
    try {
      tx = this.db.transaction(['groups', 'entries'], mode, { durability });
      return (await Promise.all([work(tx), tx.done]))[0];
    } catch (thrown) {
      // The other requests of a transaction that fails say only that it was aborted.
      const error = explained(tx?.error ?? thrown);
      if (!(error instanceof RefusedError)) this.lost(error);
      throw error;
    }
  }
}
