// Each case starts a process, so the rarer ones are here.
import { expect, it } from 'vitest';
import { appWith, files, replay } from './replay-apps-support.js';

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
