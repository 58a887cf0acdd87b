import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import Database from 'libsql';
import { expect, onTestFinished, test, vi } from 'vitest';
import { folderWith } from '../../../test/support/command.js';
import { Connection } from './connection.js';
import {
  openStore,
  type FailureRecord,
  type ListenerRecord,
  type StoreBatch,
  type StoreOptions,
} from './index.js';
import { migrate, migrations } from './schema.js';

const listener = (more: Partial<ListenerRecord> = {}): ListenerRecord => ({
  app: null,
  name: 'meter',
  occurrence: 1,
  pattern: 'power',
  backpressure: 'block',
  mode: 'parallel',
  options: { priority: 0, filtered: false, keyed: false },
  ...more,
});

const failure = (more: Partial<FailureRecord> = {}): FailureRecord => ({
  time: 1000,
  app: null,
  listener: 'meter',
  topic: 'power',
  event_id: 'e-1',
  outcome: 'failed',
  attempts: 1,
  error_name: 'Error',
  error_message: 'no',
  error_stack: null,
  ...more,
});

const batch = (more: Partial<StoreBatch>): StoreBatch => ({
  time: 1000,
  complete: false,
  registered: [],
  removed: [],
  failures: [],
  ...more,
});

const newPath = () => join(folderWith({}), 'headgate.db');

async function open(path = newPath(), options?: StoreOptions) {
  const store = await openStore(path, options);
  onTestFinished(() => store.close());
  return store;
}

function raw(path: string) {
  const db = new Database(path);
  onTestFinished(() => void db.close());
  return db;
}

test('registering again updates the same row, across a restart', async () => {
  const path = newPath();
  const first = await open(path);
  await first.write(batch({ registered: [listener({ name: 'other' }), listener()] }));
  await first.close();

  const changed = listener({ pattern: 'power.*', backpressure: 'drop_newest', mode: 'single' });
  const second = await open(path);
  await second.write(batch({ time: 2000, complete: true, registered: [changed] }));
  expect(await second.listeners()).toEqual([
    { ...listener({ name: 'other' }), removedAt: 2000 },
    { ...changed, removedAt: null },
  ]);
  expect(raw(path).prepare("SELECT id FROM listeners WHERE name = 'meter'").all()).toEqual([{ id: 2 }]);
});

test('the backpressure column defaults to block and allows only the two policies', async () => {
  const path = newPath();
  await open(path);
  const db = raw(path);
  db.exec("INSERT INTO listeners (name, pattern) VALUES ('a', 'a')");
  expect(db.prepare('SELECT backpressure FROM listeners').all()).toEqual([{ backpressure: 'block' }]);
  db.exec("UPDATE listeners SET backpressure = 'drop_newest'");
  expect(() => db.exec("UPDATE listeners SET backpressure = 'drop_oldest'")).toThrow(/CHECK/);
  expect(() => db.exec('UPDATE listeners SET backpressure = NULL')).toThrow(/NOT NULL/);
});

test('text stays text', async () => {
  const store = await open();
  const name = "'); DROP TABLE listeners; -- 007 é 😀";
  await store.write(
    batch({
      registered: [listener({ name, app: '007' })],
      failures: [failure({ error_message: 'a\0b\uD83D' })],
    }),
  );
  expect(await store.listeners()).toMatchObject([{ name, app: '007' }]);
  expect(await store.failures(1)).toMatchObject([{ error_message: 'a\uFFFDb\uFFFD' }]);
});

test('failures are bounded by count and by age', async () => {
  const store = await open(newPath(), { maxFailures: 3, maxFailureAgeMs: 100 });
  const times = async () => (await store.failures(10)).map(({ time }) => time);
  await store.write(batch({ time: 50, failures: [10, 20, 30, 40, 50].map((time) => failure({ time })) }));
  expect(await times()).toEqual([50, 40, 30]);
  await store.write(batch({ time: 145 }));
  expect(await times()).toEqual([50]);
});

test('a listener that always fails gives up its own rows, and not the one row of another', async () => {
  const store = await open(newPath(), { maxFailures: 20 });
  await store.write(batch({ failures: [failure({ listener: 'rare' }), failure({ occurrence: 2 })] }));
  await store.write(
    batch({ failures: Array.from({ length: 100 }, (_, index) => failure({ time: 1001 + index })) }),
  );
  expect(await store.failures(100)).toHaveLength(20);
  expect((await store.failureHistory(4)).failures).toMatchObject([
    { time: 1100 },
    { time: 1099 },
    { listener: 'meter', occurrence: 2 },
    { listener: 'rare', occurrence: 1 },
  ]);
});

test('a group is replaced, removed, and expires by its latest failure', async () => {
  const store = await open(newPath(), { maxFailureAgeMs: 100 });
  const group = (error_message: string, count: number, time: number) => ({
    ...failure({ error_message, time, occurrence: 1 }),
    count,
    first_time: 1,
  });
  await store.write(batch({ time: 10, groups: [group('a', 1, 10), group('b\0', 1, 10), group('c', 1, 10)] }));
  await store.write(batch({ time: 50, groups: [group('a', 7, 50)], removedGroups: [group('b\0', 1, 10)] }));
  expect((await store.failureHistory(0)).groups).toEqual([group('a', 7, 50), group('c', 1, 10)]);
  await store.write(batch({ time: 120 }));
  expect((await store.failureHistory(0)).groups).toEqual([group('a', 7, 50)]);
});

test("an app's values are its own, and another connection sees one as soon as it is set", async () => {
  const path = newPath();
  const [store, other] = [await open(path), await open(path)];
  const json = JSON.stringify({ count: 1, text: 'a\0b\uD83D é' });
  await store.setValue('door', 'state', json);
  await store.setValue('hall', 'state', '1.0');
  expect(await other.getValue('door', 'state')).toBe(json);

  void store.setValue('door', 'state', '2');
  void store.deleteValue('door', 'state');
  expect(await store.getValue('door', 'state')).toBeUndefined();
  expect(await store.getValue('hall', 'state')).toBe('1.0');
});

test('keys that SQLite would take for one stay apart', async () => {
  const store = await open();
  const keys = ['a', 'a\0', 'a\uFFFD', 'a\uD83D', 'a\\u0000', '7', '07', ''];
  for (const key of keys) await store.setValue('app', key, JSON.stringify(key));
  expect(await Promise.all(keys.map((key) => store.getValue('app', key)))).toEqual(
    keys.map((key) => JSON.stringify(key)),
  );
});

test('the rows of removed listeners are bounded, and those of live ones are kept', async () => {
  const store = await open();
  const passing = Array.from({ length: 10_050 }, (_, index) => listener({ name: `request ${index}` }));
  await store.write(batch({ registered: [listener(), ...passing] }));
  await store.write(batch({ removed: passing }));
  const rows = await store.listeners();
  expect(rows).toHaveLength(10_001);
  expect(rows[0]).toMatchObject({ name: 'meter', removedAt: null });
});

test('a newer file is refused, and left as it was', async () => {
  const path = newPath();
  await (await open(path)).close();
  raw(path).exec('PRAGMA user_version = 99');
  await expect(openStore(path)).rejects.toMatchObject({
    code: 'newer',
    message: expect.stringMatching(/newer Headgate.*version 99.*up to 2\. Upgrade/),
  });
  expect(raw(path).prepare('PRAGMA user_version').all()).toEqual([{ user_version: 99 }]);
});

test("another program's database is refused, and left as it was", async () => {
  const path = newPath();
  raw(path).exec('CREATE TABLE states (id)');
  const before = readFileSync(path);
  await expect(openStore(path)).rejects.toMatchObject({ code: 'foreign' });
  expect(readFileSync(path)).toEqual(before);
});

test('a migration keeps the rows, and one that fails changes nothing', async () => {
  const path = newPath();
  await (await open(path)).write(batch({ registered: [listener()] }));
  const db = await Connection.open(path);
  onTestFinished(() => db.close());
  const step = "ALTER TABLE listeners ADD COLUMN note TEXT DEFAULT 'none'";

  await expect(migrate(db, path, [...migrations, step, 'NONSENSE'])).rejects.toThrow(/syntax/);
  expect(await db.all('PRAGMA user_version')).toEqual([{ user_version: migrations.length }]);
  await migrate(db, path, [...migrations, step]);
  expect(await db.all('SELECT name, note FROM listeners')).toEqual([{ name: 'meter', note: 'none' }]);
  expect(await db.all('PRAGMA user_version')).toEqual([{ user_version: migrations.length + 1 }]);
});

test('a lock is waited for off the event loop, is reported, and passes', async () => {
  const path = newPath();
  const store = await open(path);
  const other = raw(path);
  other.exec('BEGIN IMMEDIATE');

  let error: unknown;
  let turns = 0;
  for (let attempt = 0; attempt < 2; attempt++) {
    error = undefined;
    store.write(batch({ registered: [listener()] })).catch((caught) => (error = caught));
    for (await nextTurn(); !error; await nextTurn()) turns++;
  }
  expect(error).toMatchObject({ code: 'locked' });
  expect(turns).toBeGreaterThan(0);

  other.exec('COMMIT');
  await store.write(batch({ registered: [listener()] }));
  expect(await store.listeners()).toHaveLength(1);
});

test('a file that is locked at the start is opened later', async () => {
  const path = newPath();
  const other = raw(path);
  other.exec('BEGIN EXCLUSIVE');
  const store = await open(path);
  await expect(store.listeners()).rejects.toMatchObject({ code: 'locked' });
  other.exec('COMMIT');
  expect(await store.listeners()).toEqual([]);
});

test('a full database is reported, the write leaves nothing, and a later one succeeds', async () => {
  const exec = vi.spyOn(Connection.prototype, 'exec');
  onTestFinished(() => exec.mockRestore());
  const store = await open();
  const db = exec.mock.contexts[0] as Connection;
  const failures = Array.from({ length: 50 }, () => failure({ error_message: 'x'.repeat(2000) }));

  await db.exec('PRAGMA max_page_count = 16');
  await expect(store.write(batch({ registered: [listener()], failures }))).rejects.toMatchObject({
    code: 'full',
  });
  expect(await store.listeners()).toEqual([]);
  await db.exec('PRAGMA max_page_count = 1000');
  await store.write(batch({ failures }));
  expect(await store.failures(100)).toHaveLength(50);
});

test('a file that is no database is reported and untouched, and moving it away is the cure', async () => {
  const path = newPath();
  writeFileSync(path, 'not a database\n'.repeat(100));
  const store = await open(path);
  await expect(store.write(batch({}))).rejects.toMatchObject({ code: 'corrupt' });
  expect(readFileSync(path, 'utf8')).toBe('not a database\n'.repeat(100));
  rmSync(path);
  await store.write(batch({ registered: [listener()] }));
  expect(await store.listeners()).toHaveLength(1);
});

test('damaged pages are reported on one connection, until the file is moved away', async () => {
  const source = newPath();
  const sound = await open(source);
  await sound.write(batch({ registered: [listener()], failures: [failure()] }));
  await sound.close();
  const path = newPath();
  writeFileSync(path, readFileSync(source).fill(0xff, 4096));

  const exec = vi.spyOn(Connection.prototype, 'exec');
  onTestFinished(() => exec.mockRestore());
  const store = await open(path);
  await expect(store.failures(1)).rejects.toMatchObject({ code: 'corrupt' });
  await expect(store.listeners()).rejects.toMatchObject({ code: 'corrupt' });
  await expect(store.write(batch({ registered: [listener()] }))).rejects.toMatchObject({ code: 'corrupt' });
  expect(new Set(exec.mock.contexts).size).toBe(1);

  renameSync(path, `${path}.damaged`);
  await store.write(batch({ registered: [listener()] }));
  expect(await store.listeners()).toHaveLength(1);
});

test('a missing folder is made, and a path that cannot be a file is reported', async () => {
  const folder = folderWith({});
  expect(await (await open(join(folder, 'a/b/headgate.db'))).listeners()).toEqual([]);
  await expect((await open(folder)).listeners()).rejects.toMatchObject({ code: 'unwritable' });
});

test('close waits for a write, leaves it all in the one file, and refuses later calls', async () => {
  const path = newPath();
  const store = await open(path);
  void store.write(batch({ registered: [listener()] }));
  await store.close();
  await expect(store.listeners()).rejects.toMatchObject({ code: 'closed' });
  const copy = join(folderWith({ copy: readFileSync(path) }), 'copy');
  expect(await (await open(copy)).listeners()).toHaveLength(1);
});

test('a wrong option is named', async () => {
  await expect(openStore('')).rejects.toThrow('openStore: path must be a non-empty string');
  await expect(openStore(':memory:', { maxFailures: -1 })).rejects.toThrow('maxFailures must be');
  await expect(openStore(':memory:', { keep: 1 } as never)).rejects.toThrow("unknown option 'keep'");
});

test('a file of schema 1 keeps its rows, and its failures are grouped', async () => {
  const path = newPath();
  const db = await Connection.open(path);
  await migrate(db, path, migrations.slice(0, 1));
  await db.exec(
    `INSERT INTO failures (time, listener, topic, event_id, outcome, attempts, error_name, error_message) VALUES
       (1, 'a', 't', 'e1', 'failed', 1, 'Error', 'no'),
       (2, 'b', 't', 'e2', 'failed', 1, 'Error', 'no'),
       (3, 'a', 't', 'e3', 'failed', 1, 'Error', 'no')`,
  );
  db.close();
  expect(await (await open(path)).failureHistory(10)).toMatchObject({
    failures: [{ time: 3, occurrence: 1 }, { time: 2 }, { time: 1 }],
    groups: [
      { listener: 'a', count: 2, first_time: 1, time: 3, event_id: 'e3' },
      { listener: 'b', count: 1, first_time: 2, time: 2 },
    ],
  });
});
