// What a release has stored must open whole. There is a fixture for each format, which
// never changes. Beside a SQLite file is what that release read back from it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createBus } from 'headgate';
import { App, createAppHost } from 'headgate/apps';
import { openStore } from 'headgate/sqlite';
import { expect, it, onTestFinished } from 'vitest';
import { openRecording } from '../../src/cli/replay/open-recording.js';
import { advanceClock } from '../../src/testing/advance.js';
import { VirtualClock } from '../../src/testing/virtual-clock.js';
import { folderWith } from '../support/command.js';

const fixture = (name: string) => join(import.meta.dirname, 'fixtures', name);

it.each([1, 2])('a SQLite file of schema %i opens whole', async (schema) => {
  const folder = folderWith({ 'headgate.db': readFileSync(fixture(`schema-${schema}.db`)) });
  const written = JSON.parse(readFileSync(fixture(`schema-${schema}.json`), 'utf8'));
  const store = await openStore(join(folder, 'headgate.db'));
  onTestFinished(() => store.close());

  expect([written.listeners.length, written.failures.length]).toEqual([2, 3]);
  expect(await store.listeners()).toMatchObject(written.listeners);
  expect(await store.failures(10)).toMatchObject(written.failures);
  expect((await store.failureHistory(0)).groups).toMatchObject([
    { listener: 'alarm', error_message: 'no siren', count: 2 },
    { listener: 'meter', app: 'energy', error_name: 'RangeError', count: 1 },
  ]);
  expect(await store.getValue('washer', 'washing')).toBe(schema === 2 ? '{"since":"Küche ☀"}' : undefined);
  await store.setValue('energy', 'total', '1');
  expect(await store.getValue('energy', 'total')).toBe('1');
});

it('a recording of format 1 opens whole', async () => {
  const complain = (message: string) => expect.unreachable(message);
  const { signal } = new AbortController();
  const recording = await openRecording(fixture('recording-1.jsonl'), signal, {
    badLine: complain,
    warn: complain,
  });
  const events = [];
  for await (const event of recording.events) events.push(event);
  const time = Date.parse('2026-12-30T01:44:48.774Z');
  expect(events).toEqual([
    { topic: 'door.opened', data: { room: 'Küche' }, time },
    { topic: 'tick', data: undefined, time },
    { topic: 'power', data: [1.5, null], time: time + 1 },
  ]);
});

it("an app's timers, jobs and holds of format 1 go on", async () => {
  const values = JSON.parse(readFileSync(fixture('agenda-1.json'), 'utf8'));
  const store = {
    getValue: async (_: string, key: string) => JSON.stringify(values[key]),
    async setValue() {},
    async deleteValue() {},
  };
  const door = {
    entityId: 'lock.door',
    state: 'open',
    attributes: {},
    lastChanged: '1970-01-01T00:00:00Z',
    lastUpdated: '',
  };
  const home = { getState: () => door, getStates: () => [door], async callService() {} };
  const clock = new VirtualClock(100_000);
  const seen: unknown[] = [];
  class Garden extends App {
    override onInitialize() {
      const note = ({ data }: { data: unknown }) => seen.push([clock.now(), data]);
      this.bus.on('pump.stop', note, { name: 'stop' });
      this.bus.runEvery(600_000, note, { name: 'water' });
      this.bus.onStateChange('lock.door', note, { name: 'open', forMs: 1000, immediate: true });
    }
  }
  await createAppHost(createBus({ scheduler: clock }), { store, home }).load('garden', Garden);
  await advanceClock(clock, 600_000);
  expect(seen).toEqual([
    [200_000, { bed: 2 }],
    [650_000, { name: 'water', dueTime: 650_000 }],
  ]);
});
