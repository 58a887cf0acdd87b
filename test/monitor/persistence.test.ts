import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createBus } from 'headgate';
import { startMonitor } from 'headgate/monitor';
import { openStore } from 'headgate/sqlite';
import Database from 'libsql';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { monitorFaults, monitorFrom } from '../../src/cli/monitor-config.js';
import { openStorage } from '../../src/cli/run/storage.js';
import { folderWith } from '../support/command.js';
import { latch, settle } from '../support/core.js';
import { fail, monitored } from './rig.js';

async function stored(files = {}) {
  const folder = folderWith(files);
  const path = join(folder, 'headgate.db');
  const store = await openStore(path);
  onTestFinished(() => store.close());
  return { folder, path, store };
}

test('namesakes get a row each, and a replacement takes over its row', async () => {
  const { store } = await stored();
  const { bus, get, tick, monitor } = monitored({}, { store });
  await get('/api/health');
  const first = bus.on('a', () => {}, { name: 'twin' });
  bus.on('b', () => {}, { name: 'twin', debounceMs: 5, retry: { attempts: 2, delayMs: () => 9 } });
  const leaving = bus.on('c', () => {});
  await tick();
  first.unsubscribe();
  leaving.unsubscribe();
  bus.on('a', () => {}, { name: 'twin', backpressure: 'drop_newest' });
  await monitor.close();
  expect(await store.listeners()).toMatchObject([
    { name: 'twin', occurrence: 1, pattern: 'a', backpressure: 'drop_newest', removedAt: null },
    {
      name: 'twin',
      occurrence: 2,
      pattern: 'b',
      options: { debounceMs: 5, retry: { delayMs: null } },
      removedAt: null,
    },
    { name: 'c', removedAt: 1000 },
  ]);
});

test('failures outlast a restart, and payloads never reach the file', async () => {
  const { store, folder } = await stored();
  const before = monitored({}, { store, payloads: true });
  before.bus.on('a', fail('earlier'));
  await before.bus.publish('a', 'SECRET');
  await before.monitor.close();

  const after = monitored({}, { store });
  after.bus.on('a', fail('later'));
  await after.bus.publish('a', 0);
  expect(await after.get('/api/failures')).toMatchObject([
    { error_message: 'later' },
    { error_message: 'earlier' },
  ]);
  await after.monitor.close();
  expect(await store.failures(10)).toHaveLength(2);
  for (const file of readdirSync(folder))
    expect(readFileSync(join(folder, file)).includes('SECRET')).toBe(false);
});

test('failures expire on a quiet bus too', async () => {
  const { store } = await stored();
  const { bus, get, tick, advance, monitor } = monitored({}, { store });
  await get('/api/health');
  bus.on('a', fail('no'));
  await bus.publish('a', 0);
  await tick();
  expect(await store.failures(1)).toHaveLength(1);
  await advance(8 * 86_400_000);
  await monitor.close();
  expect(await store.failures(1)).toEqual([]);
});

test('a second start that finds the port taken leaves the store of the first alone', async () => {
  const { store } = await stored();
  const bus = createBus();
  bus.on('a', () => {});
  const { url, close } = await startMonitor(bus, { port: 0, store });
  onTestFinished(close);
  await fetch(`${url}/api/health`);
  const port = Number(new URL(url).port);
  await expect(startMonitor(createBus(), { port, store })).rejects.toThrow('the port is in use');
  expect(await store.listeners()).toMatchObject([{ name: 'a', removedAt: null }]);
});

test('a lock is reported once, delivery goes on, and nothing is lost when it passes', async () => {
  const { store, path } = await stored();
  const write = vi.spyOn(store, 'write');
  const { bus, get, tick, storeWarnings } = monitored({}, { store });
  const written = async () => {
    await tick();
    await write.mock.results.at(-1)!.value.catch(() => {});
    await settle();
  };
  await get('/api/health');
  const other = new Database(path);
  other.exec('BEGIN IMMEDIATE');

  bus.on('a', fail('no'));
  for (let round = 0; round < 2; round++) {
    expect((await bus.publish('a', 0)).outcomes).toEqual({ failed: 1 });
    await written();
  }
  expect(storeWarnings).toMatchObject([{ code: 'store', message: expect.stringContaining('is locked') }]);
  expect(await get('/api/health')).toMatchObject({ status: 'degraded', store: 'failing' });

  other.exec('COMMIT');
  other.close();
  await written();
  expect(await get('/api/health')).toEqual({ status: 'ok', store: 'ok', store_error: null });
  expect([(await store.listeners()).length, (await store.failures(10)).length]).toEqual([1, 2]);
});

test('with a corrupt file the monitor starts, says so, and fills the file that replaces it', async () => {
  const { store, path } = await stored({ 'headgate.db': 'garbage'.repeat(1000) });
  const { bus, get, monitor, storeWarnings } = monitored({}, { store });
  bus.on('a', () => {});
  await bus.publish('a', 0);
  expect(await get('/api/listeners')).toMatchObject([{ handled_count: 1 }]);
  expect((await get('/api/health')).store_error).toContain('is corrupt');
  expect(storeWarnings).toHaveLength(1);
  rmSync(path);
  await monitor.close();
  expect(await store.listeners()).toMatchObject([{ name: 'a' }]);
});

test('no delivery touches the store, and one that hangs gets no more writes', async () => {
  const { store } = await stored();
  const { bus, get, tick } = monitored({}, { store });
  await get('/api/health');
  const stuck = latch();
  const write = vi.spyOn(store, 'write').mockReturnValue(stuck.opened);
  bus.on('a', fail('no'));
  await bus.publish('a', 0);
  expect(write).not.toHaveBeenCalled();
  for (let round = 0; round < 5; round++) await Promise.all([bus.publish('a', 0), tick()]);
  expect(write).toHaveBeenCalledOnce();
  expect(await get('/api/failures')).toHaveLength(6);
  stuck.open();
});

describe('the [monitor] table', () => {
  const start = (table: object) => monitorFrom(createBus(), { port: 0, ...table });
  const open = (monitor: object, folder: string) => openStorage({ monitor }, folder, console);
  const useToken = (token: string) => {
    vi.stubEnv('HEADGATE_MONITOR_TOKEN', token);
    onTestFinished(() => void vi.unstubAllEnvs());
  };

  test.each([
    [{}, true],
    [{ database: false }, false],
  ])('%j keeps a store beside the file: %s', async (table, kept) => {
    const folder = folderWith({});
    await (await open(table, folder)).store?.close();
    expect(existsSync(join(folder, 'headgate.db'))).toBe(kept);
  });

  test('takes its token from the environment, and from nowhere else', async () => {
    useToken('');
    await expect(start({ host: '0.0.0.0' })).rejects.toThrow('Set HEADGATE_MONITOR_TOKEN');
    expect(monitorFaults({ token: 'x' })).toEqual([expect.stringContaining('unknown key')]);
    useToken('abc\n');
    const { url, close } = await start({});
    onTestFinished(close);
    expect((await fetch(`${url}/metrics`)).status).toBe(401);
    expect((await fetch(`${url}/metrics`, { headers: { Authorization: 'Bearer abc' } })).status).toBe(200);
  });

  test('refuses a newer store with a plain message', async () => {
    const { folder, path } = await stored();
    new Database(path).exec('PRAGMA user_version = 99');
    await expect(open({}, folder)).rejects.toMatchObject({
      name: 'CommandError',
      message: expect.stringMatching(/^\[monitor\] .* newer Headgate/),
    });
  });
});
