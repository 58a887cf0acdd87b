import { once } from 'node:events';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openStore } from 'headgate/sqlite';
import Database from 'libsql';
import { describe, expect, it } from 'vitest';
import { FakeServer, TOKEN } from '../home-assistant/server.js';
import { folderWith, startCommand } from '../support/command.js';

const app = (body: string, more = '') => `import { App } from 'headgate/apps';
  export default class extends App { async onInitialize() { ${body} } ${more} }`;
const logger = (text: string) =>
  app(
    `this.bus.onStateChange('sensor.n', (e) => this.logger.info(${text}, e.data.newState.state), { name: 'n' });`,
  );

async function start(
  toml: string,
  files: Record<string, string | Uint8Array>,
  { token = TOKEN, flags = [] as string[] } = {},
) {
  const server = await FakeServer.start({ 'sensor.n': '0' });
  const head = `[home_assistant]\nurl = "${server.url}"\n`;
  const folder = folderWith({ 'headgate.toml': head + toml, ...files });
  return {
    server,
    folder,
    ...startCommand(['run', ...flags], folder, { HASS_TOKEN: token }),
    /** Replaces the file, as many editors do. */
    save(name: string, text: string) {
      writeFileSync(join(folder, 'saving'), name === 'headgate.toml' ? head + text : text);
      renameSync(join(folder, 'saving'), join(folder, name));
    },
  };
}

it.each(['SIGINT', 'SIGTERM'] as const)('runs the apps that load, and drains on %s', async (signal) => {
  const run = await start(
    `[lifecycle]\nmax_concurrent_dispatches = 1
     [apps.broken]\nmodule = "broken.ts"\n[apps.missing]\nmodule = "missing.ts"
     [apps.slow]\nmodule = "slow.ts"\nconfig.phone = "me"`,
    {
      'broken.ts': app(`throw new Error('bad ' + process.env.HASS_TOKEN);`),
      'slow.ts': app(
        `const signalled = new Promise((go) => process.once('${signal}', go));
         void Promise.reject(new Error('forgotten'));
         this.bus.onStateChange('sensor.n', async (e) => {
           this.logger.info('began');
           await signalled;
           await this.api.callService('notify', this.config.phone, { n: e.data.newState.state });
         }, { name: 'n' });`,
        `onShutdown() { return this.api.callService('notify', 'bye'); }`,
      ),
    },
  );
  await run.printed('stdout', 'Running 1 of 3 apps');
  run.server.set('sensor.n', '1');
  run.server.set('sensor.n', '2');
  await run.printed('stdout', 'began');
  run.child.kill(signal);

  const { code, stdout, stderr } = await run.ended;
  expect(run.server.calls.map((call) => call.service_data?.n ?? call.service)).toEqual(['1', '2', 'bye']);
  expect(stderr).toMatch(/'broken' failed to load: bad \[token\]\n +at .*broken.ts:2/);
  expect(stderr).toContain('missing.ts: no such module');
  expect(stderr).toContain('forgotten');
  expect(stdout + stderr).not.toContain(TOKEN);
  expect(stdout).toMatch(/slow\/n\W.*\W2\W+2\W/);
  expect(code).toBe(0);
});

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

it('fires a stored timer after a kill, once, and names the job that SIGTERM drops', async () => {
  const first = await start('[apps.a]\nmodule = "a.ts"', {
    'a.ts': app(`const { bus, logger } = this;
      bus.runIn(3_600_000, () => {}, { name: 'pump' });
      if (!process.env.LATER) return bus.publishAt(new Date(), 'due', 'the data', { name: 'stored' });
      bus.on('due', ({ data }) => logger.info('got', data), { name: 'due' });`),
  });
  await first.printed('stdout', 'Running 1 of 1');
  first.child.kill('SIGKILL');
  await first.ended;

  const run = startCommand(['run'], first.folder, { HASS_TOKEN: TOKEN, LATER: 'yes' });
  await run.printed('stdout', 'got the data');
  run.child.kill('SIGTERM');
  expect((await run.ended).stderr).toMatch(/^.*a: The job 'pump' is dropped.*publishAt\n$/);
  const store = await openStore(join(first.folder, 'headgate.db'));
  expect(JSON.parse((await store.getValue('', 'timers:a'))!).entries).toEqual([]);
  await store.close();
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

describe('--watch', () => {
  it('reloads only the app that changed, and keeps the old version when that fails', async () => {
    const apps = '[apps.a]\nmodule = "a.ts"\n[apps.b]\nmodule = "b.mjs"\n';
    const withHelper = `import { label } from './label.js';\n${logger('label + (this.config.mark ?? "")')}`;
    const run = await start(
      apps,
      { 'a.ts': withHelper, 'label.ts': "export const label = 'a1';", 'b.mjs': logger("'b1'") },
      { flags: ['--watch'] },
    );
    let count = 0;
    async function expectLabels(...labels: string[]) {
      run.server.set('sensor.n', String(++count));
      for (const label of labels) await run.printed('stdout', `${label} ${count}`);
      expect(run.output.stdout.split(` ${count}\n`)).toHaveLength(labels.length + 1);
    }
    await run.printed('stdout', 'Running 2 of 2');
    await expectLabels('a1', 'b1');

    run.save('b.mjs', logger("'b2'"));
    await run.printed('stdout', "Reloaded 'b'");
    await expectLabels('a1', 'b2');

    run.save('a.ts', 'export default class {');
    await run.printed('stderr', 'The old version keeps running');
    run.save('label.ts', "export const label = 'a2';");
    await run.printed('stderr', 'The old version keeps running', 2);
    await expectLabels('a1', 'b2');

    run.save('a.ts', withHelper);
    await run.printed('stdout', "Reloaded 'a'");
    run.save('headgate.toml', '[apps.a');
    await run.printed('stderr', 'The old configuration stays in force');
    run.save('headgate.toml', apps.replace('[apps.b]', 'config.mark = "!"\n[apps.b]'));
    await run.printed('stdout', "Reloaded 'a'", 2);
    await expectLabels('a2!', 'b2');

    run.child.kill('SIGINT');
    const { stdout } = await run.ended;
    expect(stdout).toMatch(/a\/n\W.*parallel\W+1\W+1\W/);
    expect(stdout).toMatch(/b\/n\W.*parallel\W+3\W+3\W/);
  });

  it('starts an app once it is mended, and unloads one that the file drops', async () => {
    const run = await start('[apps.a]\nmodule = "a.ts"', {}, { flags: ['--watch'] });
    await run.printed('stdout', 'Running 0 of 1');
    run.save('a.ts', app('', `onShutdown() { return this.api.callService('notify', 'bye'); }`));
    await run.printed('stdout', "Loaded 'a'");
    const call = once(run.server, 'call_service');
    run.save('headgate.toml', '');
    expect(await call).toMatchObject([{ service: 'bye' }]);
  });
});
