import { expect, it } from 'vitest';
import { appWith, replay } from './replay-apps-support.js';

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

it('runs many modules without a warning from Node', async () => {
  const names = Array.from({ length: 12 }, (_, index) => `plain-${index}.ts`);
  const { code, stderr } = await replay(
    Object.fromEntries(
      names.map((name) => [name, `export default (bus) => void bus.on('*.sun', () => {});`]),
    ),
    ...names.flatMap((name) => ['--app', name]),
  );
  expect([code, stderr]).toEqual([0, expect.not.stringContaining('MaxListeners')]);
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
