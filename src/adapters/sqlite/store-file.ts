import { mkdir, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { Connection } from './connection.js';
import { migrate } from './schema.js';

const LOCK_WAIT_MS = 250;

const inodeOf = (path: string): Promise<bigint | undefined> =>
  stat(path, { bigint: true }).then(
    ({ ino }) => ino,
    () => undefined,
  );

/**
 * The connection to whatever file is at a path now. libsql closes a file only once its statements have
 * been collected, so connecting again after each fault would use up the process's descriptors. This
 * connects again only when the file has been moved away.
 */
export class StoreFile {
  readonly #path: string;
  #open: { db: Connection; inode: bigint | undefined; migrated: boolean } | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  async connection(): Promise<Connection> {
    const path = this.#path;
    if (this.#open && this.#open.inode !== (await inodeOf(path))) this.#disconnect();
    if (!this.#open) {
      await mkdir(dirname(path), { recursive: true });
      this.#open = { db: await Connection.open(path), inode: await inodeOf(path), migrated: false };
    }
    const { db, migrated } = this.#open;
    if (!migrated) {
      await db.exec(`PRAGMA busy_timeout = ${LOCK_WAIT_MS}`);
      await migrate(db, path);
      this.#open.migrated = true;
    }
    return db;
  }

  /** Leaves everything in the one file, for someone who copies it. Failing that, the log beside it has the rest. */
  async close(): Promise<void> {
    if (this.#open?.migrated) await this.#open.db.exec('PRAGMA wal_checkpoint(TRUNCATE)').catch(() => {});
    this.#disconnect();
  }

  #disconnect(): void {
    this.#open?.db.close();
    this.#open = undefined;
  }
}
