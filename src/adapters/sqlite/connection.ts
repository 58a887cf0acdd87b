import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../../support/message-of.js';
import { StoreError } from './errors.js';

type Value = string | number | null;

/** The part of libsql's promise API that is used here. Its own declarations say `any`. */
interface Driver {
  readonly inTransaction: boolean;
  exec(sql: string): Promise<void>;
  prepare(sql: string): Promise<{ run(values: Value[]): void; all(values: Value[]): Promise<unknown[]> }>;
  close(): void;
}

/** libsql is an optional dependency, because it has no build for some platforms. */
async function loadDriver(): Promise<new (path: string) => Driver> {
  try {
    return (await import('libsql/promise')).default as unknown as new (path: string) => Driver;
  } catch (cause) {
    throw new StoreError(
      'no_driver',
      "The store needs the optional package 'libsql', which cannot be loaded. Run 'npm install libsql', or " +
        `do without a store if it has no build for ${process.platform} on ${process.arch}. ` +
        `The cause: ${messageOf(cause).split('\n')[0]}`,
      { cause },
    );
  }
}

/** Rows written between turns of the event loop. */
const SLICE = 100;

/** libsql reads a string only as far as its first NUL. */
const storable = (value: Value): Value =>
  typeof value === 'string' ? value.replaceAll('\0', '\uFFFD') : value;

/**
 * One connection, used so that the event loop never waits for a lock or a sync. libsql runs `exec` on a
 * thread of its own, so BEGIN and COMMIT go through it. The statements in between change cached pages.
 */
export class Connection {
  readonly #driver: Driver;

  private constructor(driver: Driver) {
    this.#driver = driver;
  }

  static async open(path: string): Promise<Connection> {
    const Database = await loadDriver();
    return new Connection(new Database(path));
  }

  exec(sql: string): Promise<void> {
    return this.#driver.exec(sql);
  }

  async all<Row>(sql: string, ...values: Value[]): Promise<Row[]> {
    return (await (await this.#driver.prepare(sql)).all(values)) as Row[];
  }

  /** Runs a statement once for each row. Call it inside `transaction`. */
  async each(sql: string, rows: Value[][]): Promise<void> {
    if (rows.length === 0) return;
    const statement = await this.#driver.prepare(sql);
    for (const [index, row] of rows.entries()) {
      statement.run(row.map(storable));
      if (index % SLICE === SLICE - 1) await nextTurn();
    }
  }

  async transaction(work: () => Promise<void>): Promise<void> {
    await this.exec('BEGIN IMMEDIATE');
    try {
      await work();
      await this.exec('COMMIT');
    } finally {
      // After some faults, such as a full disk, SQLite has rolled back already.
      if (this.#driver.inTransaction) await this.exec('ROLLBACK');
    }
  }

  close(): void {
    this.#driver.close();
  }
}
