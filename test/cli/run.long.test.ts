// Each case starts a process, so the rarer ones are here.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openStore } from 'headgate/sqlite';
import Database from 'libsql';
import { expect, it } from 'vitest';
import { TOKEN } from '../home-assistant/server.js';
import { folderWith, startCommand } from '../support/command.js';
import { app, logger, start } from './run-support.js';

it('cancels what is left at the shutdown timeout, and exits with 1', async () => {
  const run = await start('[lifecycle]\nshutdown_timeout_ms = 1\n[apps.a]\nmodule = "a.ts"', {
    'a.ts': app(`this.bus.onStateChange('*', () => new Promise(() => {}), { name: 'n', immediate: true });`),
  });
  await run.printed('stdout', 'Running');
  run.child.kill('SIGTERM');
  expect(await run.ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('1 deliveries were cancelled'),
  });
});

it('stops waiting for an onShutdown that hangs at a later signal', async () => {
  const run = await start('[lifecycle]\nhook_timeout_ms = 3_600_000\n[apps.a]\nmodule = "a.ts"', {
    'a.ts': app('', `onShutdown() { this.logger.info('hanging'); return new Promise(() => {}); }`),
  });
  await run.printed('stdout', 'Running');
  run.child.kill('SIGINT');
  await run.printed('stdout', 'hanging');
  // A signal right behind the first counts as the same one, so go on pressing.
  const pressing = setInterval(() => run.child.kill('SIGINT'), 100);
  await run.printed('stderr', 'Gave up waiting').finally(() => clearInterval(pressing));
  expect((await run.ended).stdout).toContain('listener');
});

it.each([
  ['wrong-secret', '', 'refused the token'],
  ['', '', 'environment variable HASS_TOKEN'],
  [TOKEN, '[apps.a]\nmodule = "a.ts"', 'No app could be loaded'],
])('exits with 1 and the cause: %# %s', async (token, toml, cause) => {
  const { code, stdout, stderr } = await (await start(toml, { 'a.ts': 'export default 1' }, { token })).ended;
  expect(stderr).toContain(cause);
  expect(stdout + stderr).not.toContain('secret');
  expect(code).toBe(1);
});

it("with no monitor, keeps an app's values through a kill, and logs in the home's zone", async () => {
  const first = await start('[apps.a]\nmodule = "a.ts"', {
    'a.ts': app(`const starts = ((await this.api.store.get('starts')) ?? 0) + 1;
      await this.api.store.set('starts', starts);
      this.logger.info('start', starts);
      this.bus.onStateChange('sensor.m', () => {}, { name: 'typo', backpressure: 'drop_newest' });
      this.bus.runAtSun('sunset', () => {}, { name: 'dusk' });`),
  });
  await first.printed('stdout', 'start 1');
  first.child.kill('SIGKILL');
  await first.ended;

  const second = startCommand(['run'], first.folder, { HASS_TOKEN: TOKEN });
  await second.printed('stdout', 'Running 1 of 1');
  second.child.kill('SIGTERM');
  const { stdout, stderr } = await second.ended;
  expect(stdout).toContain('+09:00  info   a: start 2');
  expect(stderr).toContain("'sensor.m', which matches no entity. The nearest is 'sensor.n'");
  const store = await openStore(join(first.folder, 'headgate.db'));
  expect(await store.listeners()).toContainEqual(
    expect.objectContaining({ name: 'typo', backpressure: 'drop_newest' }),
  );
  await store.close();
});

it.each([
  ['[storage]\ndatabase = false', 'database = false'],
  ['', 'newer Headgate'],
])('runs with no usable file, and refuses to seem to store: %j', async (toml, cause) => {
  const file = join(folderWith({}), 'newer.db');
  new Database(file).exec('PRAGMA application_id = 0x48474154; PRAGMA user_version = 99');
  const run = await start(`${toml}\n[apps.a]\nmodule = "a.ts"`, {
    'a.ts': app(`const tell = (error) => this.logger.info(error.message);
      await this.api.store.set('a', 1).catch(tell);
      await this.bus.publishAt(new Date(), 'a', 1, { name: 'a' }).catch(tell);
      this.bus.runDaily('07:00', () => {}, { name: 'b' });
      await this.bus.cancel('a');`),
    'headgate.db': readFileSync(file),
  });
  await run.printed('stdout', 'Running 1 of 1');
  expect(run.output.stdout).toMatch(new RegExp(`api.store cannot be used: .*${cause}`));
  expect(run.output.stdout).toMatch(new RegExp(`publishAt cannot be used: .*${cause}`));
});

it('serves the monitor on its bus', async () => {
  const run = await start('[monitor]\nport = 0\ndatabase = false\n[apps.a]\nmodule = "a.ts"', {
    'a.ts': logger("'a'"),
  });
  await run.printed('stdout', 'Running');
  const url = /monitor is at (\S+)/.exec(run.output.stdout)![1]!;
  expect(await (await fetch(new URL('/api/listeners', url))).text()).toContain('hass.state_changed.sensor.n');
  run.child.kill('SIGTERM');
  expect((await run.ended).code).toBe(0);
});
