import { once } from 'node:events';
import { join } from 'node:path';
import { openStore } from 'headgate/sqlite';
import { describe, expect, it } from 'vitest';
import { TOKEN } from '../home-assistant/server.js';
import { startCommand } from '../support/command.js';
import { app, logger, start } from './run-support.js';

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
