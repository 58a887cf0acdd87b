import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { expect, test } from 'vitest';
import { FakeServer, TOKEN } from '../home-assistant/server.js';
import { folderWith, startCommand } from '../support/command.js';

/** The first listener takes the only slot, so the second drops. */
const app = (mode: string) => `import { App } from 'headgate/apps';
  export default class extends App {
    onInitialize() {
      this.bus.onStateChange('sensor.n', async () => this.logger.info('archived'), { name: 'archive' });
      this.bus.onStateChange('sensor.n', () => {}, { name: 'meter', backpressure: 'drop_newest', mode: '${mode}' });
      this.bus.runDaily('07:30', () => {}, { name: 'report' });
    }
  }`;

test('under headgate run, a reload and a restart keep the row and forget the drops', async () => {
  const server = await FakeServer.start({ 'sensor.n': '0' });
  const folder = folderWith({
    'headgate.toml': `[lifecycle]\nmax_concurrent_dispatches = 1\n[monitor]\nport = 0
      [home_assistant]\nurl = "${server.url}"\n[apps.energy]\nmodule = "energy.ts"`,
    'energy.ts': app('parallel'),
  });
  const rows = () =>
    new Database(join(folder, 'headgate.db'))
      .prepare("SELECT id, app, backpressure, mode FROM listeners WHERE name = 'meter'")
      .all();
  const row = { id: 2, app: 'energy', backpressure: 'drop_newest' };

  async function start() {
    const run = startCommand(['run', '--watch'], folder, { HASS_TOKEN: TOKEN });
    await run.printed('stdout', 'Running 1 of 1');
    const url = /monitor is at (\S+)/.exec(run.output.stdout)![1]!;
    async function drops() {
      const listeners = (await (await fetch(`${url}/api/listeners`)).json()) as any[];
      return listeners.flatMap((each) => (each.name === 'meter' ? each.backpressure_dropped_count : []));
    }
    return { ...run, url, drops };
  }

  const first = await start();
  server.set('sensor.n', '1');
  await first.printed('stdout', 'archived');
  expect(await first.drops()).toEqual([1]);
  await expect.poll(rows, { timeout: 30_000 }).toEqual([{ ...row, mode: 'parallel' }]);

  writeFileSync(join(folder, 'saving'), app('single'));
  renameSync(join(folder, 'saving'), join(folder, 'energy.ts'));
  await first.printed('stdout', 'Reloaded');
  expect(await first.drops()).toEqual([0]);
  expect(await (await fetch(`${first.url}/api/jobs`)).json()).toMatchObject([
    { app: 'energy', name: 'report', schedule: 'daily at 07:30', next_time: expect.any(Number) },
  ]);
  server.set('sensor.n', '2');
  await first.printed('stdout', 'archived', 2);
  expect(await first.drops()).toEqual([1]);
  first.child.kill('SIGTERM');
  expect(await first.ended).toMatchObject({ code: 0, stderr: '' });
  expect(rows()).toEqual([{ ...row, mode: 'single' }]);

  expect(await (await start()).drops()).toEqual([0]);
  expect(rows()).toEqual([{ ...row, mode: 'single' }]);
}, 120_000);
