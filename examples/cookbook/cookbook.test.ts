import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTestHome, type TestHome } from 'headgate/testing';
import { expect, it } from 'vitest';
import Counter from './counter.js';
import DoorReminder from './door-reminder.js';
import Forecast from './forecast.js';
import Porch from './porch.js';
import Remote from './remote.js';
import Thermostat from './thermostat.js';
import Washer from './washer.js';

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
const calls = (home: TestHome) =>
  home.calls.map(({ time, service }) => `${new Date(time).toISOString().slice(8, 16)} ${service}`);

it('the porch light follows the sun and the local clock, also through an outage', async () => {
  const amsterdam = { timeZone: 'Europe/Amsterdam', latitude: 52.37, longitude: 4.89 };
  const home = createTestHome(amsterdam);
  await home.load(Porch);
  await home.advance(DAY - 91 * MINUTE);
  await home.disconnect();
  await home.advance(5 * MINUTE);
  await home.reconnect();
  await home.advance(MINUTE);
  expect(calls(home)).toEqual([expect.stringMatching(/01T15:2[1-4] turn_on/), '01T22:34 turn_off']);
});

it('the washer is done after three quiet minutes, not in a pause, and also after a restart', async () => {
  const power = 'sensor.washer_power';
  const home = createTestHome({ states: { [power]: 0 } });
  await home.load(Washer);
  for (const watts of [0, 1, 2, 1, 2000, 3, 2, 400, 2]) {
    await home.setState(power, watts);
    await home.advance(MINUTE);
  }
  await home.unload(Washer);
  await home.load(Washer);
  for (const watts of [1, 3, 0, 1, 20, 0, 1, 0, 1]) {
    await home.setState(power, watts);
    await home.advance(MINUTE);
  }
  expect(calls(home)).toEqual(['01T00:11 mobile_app_phone']);
});

it('the door reminder comes again after a snooze, unless the door was shut', async () => {
  const door = 'binary_sensor.back_door';
  const home = createTestHome({ states: { [door]: 'off' } });
  const reply = (action: string) => home.fireEvent('mobile_app_notification_action', { action });
  await home.load(DoorReminder);
  await home.setState(door, 'on');
  await home.advance(10 * MINUTE);
  await reply('SNOOZE_DOOR');
  await home.advance(MINUTE);
  await reply('ANOTHER_APP');
  await home.advance(29 * MINUTE);
  await reply('SNOOZE_DOOR');
  await home.setState(door, 'off');
  await home.advance(DAY);
  expect(calls(home)).toEqual(['01T00:10 mobile_app_phone', '01T00:40 mobile_app_phone']);
});

it('the thermostat switches once at each edge of its band', async () => {
  const sensor = 'sensor.study_temperature';
  const home = createTestHome({ states: { [sensor]: 18 } });
  await home.load(Thermostat, {});
  for (const degrees of [19, 20.4, 20.6, 'unavailable', 21, 19.6, 19.4]) await home.setState(sensor, degrees);
  expect(home.calls.map(({ service }) => service)).toEqual(['turn_on', 'turn_off', 'turn_on']);
});

it('the thermostat does not heat while its sensor is dead', async () => {
  const sensor = 'sensor.study_temperature';
  const home = createTestHome({ states: { [sensor]: 18 } });
  await home.load(Thermostat, {});
  for (const degrees of ['unavailable', 'unknown', 18]) await home.setState(sensor, degrees);
  expect(home.calls.map(({ service }) => service)).toEqual(['turn_on', 'turn_off', 'turn_on']);
});

it('the remote acts on each press, and not on its return from a dropout', async () => {
  const remote = 'event.desk_remote';
  const home = createTestHome({ states: { [remote]: 'unavailable' } });
  await home.load(Remote);
  await home.setState(remote, '2024-12-25T10:00:00.000+00:00', { event_type: 'single' });
  for (const event_type of ['single', 'single', 'double', 'hold']) {
    await home.advance(1000);
    await home.setState(remote, new Date(home.bus.scheduler.now()).toISOString(), { event_type });
  }
  expect(home.calls.map(({ service }) => service)).toEqual(['toggle', 'toggle', 'turn_off']);
});

it('the counter misses none of a burst, and survives a restart', async () => {
  const bell = 'binary_sensor.doorbell';
  const home = createTestHome({ states: { [bell]: 'off' } });
  const ring = () => Promise.all([home.setState(bell, 'on'), home.setState(bell, 'off')]);
  await home.load(Counter);
  await Promise.all([ring(), ring(), ring()]);
  await home.unload(Counter);
  await home.load(Counter);
  await ring();
  expect(home.getState('sensor.doorbell_rings')?.state).toBe('4');
});

it('the forecast warns on wet weekdays', async () => {
  const home = createTestHome({ start: new Date('2025-01-02T00:00:00Z') });
  const rain = [4, 0, 2];
  home.mockService('weather.get_forecasts', () => ({
    'weather.home': { forecast: [{ precipitation: rain.shift() }] },
  }));
  await home.load(Forecast);
  await home.advance(5 * DAY);
  expect(calls(home).filter((call) => call.endsWith('phone'))).toEqual([
    '02T07:00 mobile_app_phone',
    '06T07:00 mobile_app_phone',
  ]);
});

it.each(readdirSync(import.meta.dirname).filter((name) => !name.includes('.test.')))(
  'the manual shows %s as it is',
  (name) => {
    const read = (path: string) => readFileSync(join(import.meta.dirname, path), 'utf8');
    expect(read('../../docs/guides/cookbook.md')).toContain(read(name));
  },
);
