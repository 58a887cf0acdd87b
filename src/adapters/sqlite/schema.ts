import type { Connection } from './connection.js';
import { StoreError } from './errors.js';

/** 'HGAT', in the file's header. */
const APPLICATION_ID = 0x48474154;

/** Step n takes a file from version n to n + 1. A released step never changes: add another. */
export const migrations: readonly string[] = [
  `CREATE TABLE listeners (
     id INTEGER PRIMARY KEY,
     app TEXT NOT NULL DEFAULT '',
     name TEXT NOT NULL,
     occurrence INTEGER NOT NULL DEFAULT 1,
     pattern TEXT NOT NULL,
     mode TEXT NOT NULL DEFAULT 'parallel',
     backpressure TEXT NOT NULL DEFAULT 'block' CHECK (backpressure IN ('block', 'drop_newest')),
     options TEXT NOT NULL DEFAULT '{}',
     registered_at INTEGER,
     removed_at INTEGER,
     UNIQUE (app, name, occurrence)
   );
   CREATE INDEX listeners_by_removal ON listeners (removed_at) WHERE removed_at IS NOT NULL;
   CREATE TABLE failures (
     id INTEGER PRIMARY KEY,
     time INTEGER NOT NULL,
     app TEXT NOT NULL DEFAULT '',
     listener TEXT NOT NULL,
     topic TEXT NOT NULL,
     event_id TEXT NOT NULL,
     outcome TEXT NOT NULL,
     attempts INTEGER NOT NULL,
     error_name TEXT NOT NULL,
     error_message TEXT NOT NULL,
     error_stack TEXT
   );
   CREATE INDEX failures_by_time ON failures (time);`,
  `ALTER TABLE failures ADD COLUMN occurrence INTEGER NOT NULL DEFAULT 1;
   CREATE INDEX failures_by_listener ON failures (app, listener, occurrence, time);
   CREATE TABLE failure_groups (
     id INTEGER PRIMARY KEY,
     app TEXT NOT NULL DEFAULT '',
     listener TEXT NOT NULL,
     occurrence INTEGER NOT NULL DEFAULT 1,
     error_name TEXT NOT NULL,
     error_message TEXT NOT NULL,
     count INTEGER NOT NULL,
     first_time INTEGER NOT NULL,
     time INTEGER NOT NULL,
     topic TEXT NOT NULL,
     event_id TEXT NOT NULL,
     outcome TEXT NOT NULL,
     attempts INTEGER NOT NULL,
     error_stack TEXT,
     UNIQUE (app, listener, occurrence, error_name, error_message)
   );
   INSERT INTO failure_groups (app, listener, error_name, error_message, count, first_time, time,
       topic, event_id, outcome, attempts, error_stack)
     SELECT app, listener, error_name, error_message, count, first_time, time,
       topic, event_id, outcome, attempts, error_stack
     FROM failures JOIN (
       SELECT max(id) AS id, count(*) AS count, min(time) AS first_time
       FROM failures GROUP BY app, listener, error_name, error_message
     ) USING (id) ORDER BY id;
   CREATE TABLE app_values (
     app TEXT NOT NULL,
     key TEXT NOT NULL,
     value TEXT NOT NULL,
     PRIMARY KEY (app, key)
   );`,
];

async function versionOf(db: Connection, path: string, latest: number): Promise<number> {
  const [{ version, owner, objects }] = (await db.all(
    `SELECT user_version AS version, application_id AS owner, (SELECT count(*) FROM sqlite_schema) AS objects
     FROM pragma_user_version, pragma_application_id`,
  )) as [{ version: number; owner: number; objects: number }];

  if (owner !== APPLICATION_ID && (owner !== 0 || objects > 0 || version !== 0)) {
    throw new StoreError('foreign', `${path} is another program's database. Give Headgate a file of its own`);
  }
  if (version > latest) {
    throw new StoreError(
      'newer',
      `The store ${path} was written by a newer Headgate: its schema is version ${version}, and this ` +
        `release reads up to ${latest}. Upgrade Headgate, or use another file`,
    );
  }
  return version;
}

/** Brings a file up to date, wholly or not at all. A file that it refuses is left as it was. */
export async function migrate(db: Connection, path: string, steps = migrations): Promise<void> {
  const found = await versionOf(db, path, steps.length);
  // Under NORMAL, a power cut could undo a commit, and an app has been told that its value is safe.
  await db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
  if (found === steps.length) return;
  await db.transaction(async () => {
    // Another process may have done it while this one waited for the lock.
    for (const step of steps.slice(await versionOf(db, path, steps.length))) await db.exec(step);
    await db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${steps.length}`);
  });
}
