import { expect, it } from 'vitest';
import { folderWith, startCommand } from '../support/command.js';

const files = {
  'history.csv': `entity_id,state,last_changed
binary_sensor.door,on,2025-01-06T00:00:00.000Z
binary_sensor.door,off,2025-01-06T08:00:00.000Z
binary_sensor.door,on,2025-01-06T09:00:00.000Z
binary_sensor.door,off,2025-01-06T12:00:00.000Z
sun.sun,below_horizon,2025-01-06T00:00:00.000Z
sun.sun,above_horizon,2025-01-06T08:30:00.000Z
`,
  'door.ts': `import { App } from 'headgate/apps';
    export default class Door extends App<{ phone?: string }> {
      onInitialize() {
        const tell = (what: string) => async (_: unknown, ctx: any) => {
          const sun = this.api.getState('sun.sun')?.state;
          await ctx.sleep(0);
          await this.api.callService('notify', this.config.phone ?? 'nobody', { what, sun });
        };
        this.bus.onStateChange('binary_sensor.door', tell('opened'), { name: 'opened', changedTo: 'on' });
        this.bus.onStateChange('binary_sensor.door', tell('shut'), { name: 'shut', changedTo: 'off', forMs: 600_000 });
      }
      onShutdown() { this.logger.info('bye'); }
    }`,
};
const replay = (more: Record<string, string>, ...flags: string[]) =>
  startCommand(['replay', 'history.csv', '--app', 'door.ts', ...flags], folderWith({ ...files, ...more }))
    .ended;

it('lists service calls at their recorded time, and discards the hold that the recording ends in', async () => {
  const { code, stdout } = await replay({
    'headgate.toml': '[apps.hall]\nmodule = "door.ts"\nconfig.phone = "me"',
  });
  expect(stdout.split('\n').slice(0, 3)).toEqual([
    '2025-01-06T08:10:00.000Z  call   notify.me {"what":"shut","sun":"below_horizon"}',
    '2025-01-06T09:00:00.000Z  call   notify.me {"what":"opened","sun":"above_horizon"}',
    '2025-01-06T12:00:00.000Z  info   hall: bye',
  ]);
  expect(stdout).toContain('4 events, 2 starting states, 2 service calls');
  expect(code).toBe(0);
});

it('keeps standard output for the stats under --json, and the recorded time under --speed', async () => {
  const { stdout, stderr } = await replay({}, '--json', '--speed', 'max');
  expect(JSON.parse(stdout).listeners).toMatchObject([
    { name: 'opened', app: 'Door', received: 1 },
    { name: 'shut', app: 'Door', received: 0 },
  ]);
  expect(stderr).toContain('2025-01-06T09:00:00.000Z  call   notify.nobody');
});

it('fails with the cause when the app does not load', async () => {
  const { code, stderr } = await replay({
    'door.ts': files['door.ts'].replace("name: 'shut'", "name: 'opened'"),
  });
  expect(stderr).toContain("already has a listener named 'opened'");
  expect(code).toBe(1);
});

const appWith = (body: string) => ({
  'door.ts': `import { App } from 'headgate/apps';
    export default class Door extends App { onInitialize() { const { bus, api, logger } = this; ${body} } }`,
});

it("runs jobs in the home's zone until the recording ends, with mocks and the app's own effects", async () => {
  const { code, stdout, stderr } = await replay(
    {
      ...appWith(`
        bus.runDaily('07:30', async () => {
          await api.store.set('rain', await api.callService('weather', 'get', {}, { returnResponse: true }));
          await api.callService('homeassistant', 'turn_off', { entity_id: 'binary_sensor.door' });
        }, { name: 'morning' });
        bus.onCallService('homeassistant.*', () => api.fireEvent('heard'), { name: 'calls' });
        bus.onStateChange('binary_sensor.door', async () => logger.info(await api.store.get('rain')), { name: 'door', once: true });
        bus.onStateChange('binary_sensor.dor', () => {}, { name: 'typo' });`),
      'headgate.toml': '[home]\ntime_zone = "Europe/Amsterdam"',
      'mocks.ts': `export default { 'weather.get': () => 'wet' };`,
    },
    ...['--mocks', 'mocks.ts', '--obey-calls'],
  );
  expect(stdout.split('\n').filter((line) => line.startsWith('20'))).toEqual(
    [
      'call   weather.get {}',
      'call   homeassistant.turn_off {"entity_id":"binary_sensor.door"}',
      'fire   heard {}',
      'info   Door: wet',
    ].map((text) => `2025-01-06T07:30:00.000+01:00  ${text}`),
  );
  expect(stderr).toMatch(
    /^.*'binary_sensor.dor', which matches no entity. The nearest is 'binary_sensor.door'\n$/,
  );
  expect(code).toBe(0);
});

it('cuts off a loop that sleeps from day to day, soon after the recording', async () => {
  const { stdout, stderr } = await replay(
    appWith(`bus.onStateChange('sun.sun', async (_, ctx) => {
      for (;;) await ctx.sleep(86_400_000).then(() => logger.info('tick'));
    }, { name: 'loop', timeoutMs: null });`),
  );
  expect(stdout.match(/tick/g)).toHaveLength(2);
  expect(stderr).toContain('did not come to an end');
});

it('runs every --app on one home, also two of the same name', async () => {
  const { stdout, code } = await replay(
    {
      'other.ts': appWith(
        `bus.onCallService('notify.*', () => logger.info('heard'), { name: 'n', once: true });`,
      )['door.ts'],
      'plain.ts': `export default (bus) => void bus.on('*.sun', () => console.log('plain'));`,
    },
    ...['--app', 'other.ts', '--app', 'plain.ts'],
  );
  for (const text of ['2 service calls', 'other.ts: heard', 'plain\n']) expect(stdout).toContain(text);
  expect(code).toBe(0);
});

it("runs RxJS's own timers and stored timers on the recording's clock", async () => {
  const { stdout, stderr } = await replay({
    'door.ts': `import { App } from 'headgate/apps';
      import { bufferTime, concat, debounceTime, filter, firstValueFrom, lastValueFrom, timer } from 'rxjs';
      const HOUR = 3_600_000;
      export default class Door extends App { async onInitialize() {
        const { bus, logger } = this;
        bus.states('binary_sensor.door').pipe(debounceTime(2 * HOUR)).listen(() => logger.info('quiet'), { name: 'a', once: true });
        bus.states('sun.sun').pipe(bufferTime(10 * HOUR), filter((all) => all.length)).listen(() => logger.info('buffer'), { name: 'b' });
        bus.onStateChange('sun.sun', () => lastValueFrom(concat(timer(60_000), timer(60_000))).then(() => logger.info('waited')), { name: 'c' });
        bus.on('due', () => logger.info('stored'), { name: 'd' });
        await bus.publishAt(new Date(bus.scheduler.now() + HOUR), 'due', null, { name: 'd' });
        bus.runIn(99 * HOUR, () => {}, { name: 'never' });
        await firstValueFrom(timer(10));
        logger.info('ready');
      } }`,
  });
  expect(
    [...stdout.matchAll(/T(\S+)Z +info +Door: (\w+)/g)].map(([, time, text]) => `${time} ${text}`),
  ).toEqual([
    '00:00:00.010 ready',
    '01:00:00.000 stored',
    '08:32:00.000 waited',
    '10:00:00.000 buffer',
    '11:00:00.000 quiet',
  ]);
  expect(stdout + stderr).not.toMatch(/is dropped|holds up/);
});
