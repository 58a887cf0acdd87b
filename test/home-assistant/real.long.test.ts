import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect as connectSocket, createServer, type AddressInfo, type Socket } from 'node:net';
import { join } from 'node:path';
import { createBus } from 'headgate';
import { App, createAppHost, type AppClass } from 'headgate/apps';
import { connectHomeAssistant, type HomeAssistantOptions } from 'headgate/home-assistant';
import { openStore } from 'headgate/sqlite';
import { firstValueFrom } from 'rxjs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import Counter from '../../examples/cookbook/counter.js';
import DoorReminder from '../../examples/cookbook/door-reminder.js';
import Forecast from '../../examples/cookbook/forecast.js';
import MotionLight from '../../examples/cookbook/motion-light.js';
import Porch from '../../examples/cookbook/porch.js';
import Pump from '../../examples/cookbook/pump.js';
import Remote from '../../examples/cookbook/remote.js';
import Thermostat from '../../examples/cookbook/thermostat.js';
import Washer from '../../examples/cookbook/washer.js';
import { VirtualClock } from '../../src/testing/virtual-clock.js';
import { folderWith, startCommand, writeFiles } from '../support/command.js';
import { RealServer, withHomeAssistant } from './real/server.js';

const MINUTE = 60_000;
const until = (condition: () => unknown) => vi.waitUntil(condition, { timeout: 60_000, interval: 25 });

let server: RealServer;
const stateOf = async (entityId: string) => (await server.api(`states/${entityId}`))?.state;
const becomes = (entityId: string, state: string) =>
  expect.poll(() => stateOf(entityId), { timeout: 60_000, message: entityId }).toBe(state);

/** The clock runs in real time, and a test can skip the minutes that an app waits. */
async function connected(options: Partial<HomeAssistantOptions> = {}) {
  const clock = new VirtualClock(Date.now());
  let skipped = 0;
  const tick = () => {
    const now = Date.now() + skipped;
    while (clock.fireNext(now));
    clock.moveTo(now);
  };
  const ticking = setInterval(tick, 10);
  const failures: string[] = [];
  const events: { topic: string; data: any }[] = [];
  const bus = createBus({ scheduler: clock, onError: (_, { app }) => failures.push(app!), onWarning() {} });
  bus.observe('hass.*').subscribe((event) => events.push(event));
  const { url, tokens } = server;
  const home = await connectHomeAssistant(bus, {
    url,
    token: tokens.admin,
    heartbeatMs: 2 ** 30,
    ...options,
  });
  onTestFinished(() => home.close().then(() => clearInterval(ticking)));
  return {
    bus,
    home,
    failures,
    dataOf: (topic: string) => events.flatMap((event) => (event.topic === topic ? event.data : [])),
    /** Waits until the apps have seen all that has happened, and have answered it. */
    caughtUp: async () => {
      await home.whenSynced();
      await bus.idle();
    },
    skip: (ms: number) => {
      skipped += ms;
      tick();
    },
  };
}

/** A way to the server that can be cut while the server runs on. */
async function cuttableLine() {
  const sockets = new Set<Socket>();
  const line = {
    url: '',
    up: true,
    cut: () => ((line.up = false), sockets.forEach((each) => each.destroy())),
  };
  const proxy = createServer((near) => {
    if (!line.up) return void near.destroy();
    const far = connectSocket(Number(new URL(server.url).port), '127.0.0.1');
    for (const socket of [near, far]) sockets.add(socket.on('error', () => {}));
    near.pipe(far).pipe(near);
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  onTestFinished(() => (line.cut(), void proxy.close()));
  line.url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  return line;
}

describe.runIf(withHomeAssistant)('the real Home Assistant', { timeout: 900_000 }, () => {
  beforeAll(async () => {
    server = await RealServer.create();
    await server.start();
  }, 300_000);
  afterAll(async () => {
    await server.remove();
    expect(server.log).not.toContain('Refused socket.');
  });

  it('carries out calls, events, commands and states, and names its refusals', async () => {
    const { home, dataOf, caughtUp } = await connected();
    const options = { target: { entity_id: 'input_boolean.desk' }, returnContext: true };
    const { context } = (await home.callService('input_boolean', 'turn_on', {}, options)) as any;
    const fired = await home.fireEvent('bell', { times: 2 });
    await home.setState('sensor.made_up', 1, { unit_of_measurement: 'W' });
    await home.setState('sensor.made_up', 2);
    await caughtUp();
    expect(dataOf('hass.state_changed.input_boolean.desk')).toMatchObject([
      { oldState: { state: 'off' }, newState: { state: 'on', context } },
    ]);
    expect(dataOf('hass.call_service.input_boolean.turn_on')).toMatchObject([
      { entityIds: ['input_boolean.desk'] },
    ]);
    expect(dataOf('hass.event.bell')).toEqual([{ times: 2, ...fired }]);
    expect(home.getState('sensor.made_up')).toMatchObject({
      state: '2',
      attributes: { unit_of_measurement: 'W' },
    });
    expect(await home.send({ type: 'get_config' })).toMatchObject({ state: 'RUNNING' });
    await expect(home.callService('no', 'such')).rejects.toMatchObject({ code: 'not_found' });
    await expect(home.send({ type: 'nonsense' })).rejects.toMatchObject({ code: 'unknown_command' });
    const badTrigger = home.subscribe({ type: 'subscribe_trigger' });
    await expect(firstValueFrom(badTrigger)).rejects.toMatchObject({ code: 'invalid_format' });
    expect(home.stats().malformed).toBe(0);
    await server.set('desk', false);
  });

  it("works with a token that is no administrator's, and causes no failed login", async () => {
    const { home } = await connected({ token: server.tokens.user });
    await expect(home.setState('sensor.made_up', 3)).rejects.toMatchObject({ code: 'unauthorized' });
    for (const service of ['on', 'off']) {
      await home.callService('light', `turn_${service}`, { entity_id: 'light.desk' });
      await until(() => home.getState('light.desk')?.state === service);
    }
    expect(server.log).not.toContain('Login attempt');
    // This is the request that was not made.
    const headers = { Authorization: `Bearer ${server.tokens.user}` };
    await fetch(`${server.url}/api/states/sensor.made_up`, { method: 'POST', headers, body: '{"state":3}' });
    await until(() => server.log.includes('Login attempt'));
    await expect(connected({ token: 'wrong' })).rejects.toMatchObject({ code: 'invalid_auth' });
  });

  it('follows a move of the home, and agrees with it on the sun at 300 m', async () => {
    const { bus, home } = await connected();
    const before = await stateOf('sensor.sun_next_setting');
    await server.api('services/homeassistant/set_location', {
      latitude: 48.1,
      longitude: 11.6,
      elevation: 300,
    });
    await until(
      async () =>
        home.getLocation().elevation === 300 && (await stateOf('sensor.sun_next_setting')) !== before,
    );
    const sensors = { sunrise: 'rising', sunset: 'setting', dawn: 'dawn', dusk: 'dusk', noon: 'noon' };
    class Sun extends App {
      override onInitialize() {
        for (const name of Object.keys(sensors)) this.bus.runAtSun(name as 'noon', () => {}, { name });
      }
    }
    const host = createAppHost(bus, { home });
    await host.load('sun', Sun);
    expect(host.jobs()).toHaveLength(5);
    for (const { name, nextTime } of host.jobs()) {
      const theirs = Date.parse(await stateOf(`sensor.sun_next_${sensors[name as 'noon']}`));
      // Right at the event, one of the two may be a day further.
      const days = (nextTime! - theirs) / (1440 * MINUTE);
      expect(Math.abs(days - Math.round(days)) * 1440, name).toBeLessThan(2);
    }
  });

  it('tells an outage from a restart, and goes on with subscriptions through both', async () => {
    const line = await cuttableLine();
    const { home, dataOf } = await connected({ url: line.url });
    const rendered: unknown[] = [];
    const triggered: unknown[] = [];
    const trigger = { trigger: 'event', event_type: 'knock' };
    home
      .subscribe({ type: 'render_template', template: '{{ 6 * 7 }}' })
      .subscribe((event: any) => rendered.push(event.result));
    home.subscribe({ type: 'subscribe_trigger', trigger }).subscribe((event) => triggered.push(event));
    await until(() => rendered.length === 1);

    line.cut();
    for (const on of [true, false]) await server.set('hall_motion', on);
    line.up = true;
    await until(() => rendered.length === 2);
    expect(dataOf('hass.state_changed.binary_sensor.hall_motion')).toMatchObject([
      { late: true, oldState: { state: 'off' }, newState: { state: 'off' } },
    ]);

    // It is back before the line is, so only its states show that it has restarted.
    line.cut();
    await server.stop();
    await server.start();
    line.up = true;
    await until(() => rendered.length === 3);
    await home.fireEvent('knock');
    await until(() => triggered.length === 1);
    expect([rendered, dataOf('hass.connected')]).toEqual([
      [42, 42, 42],
      [{ restarted: false }, { restarted: true }],
    ]);
    expect(dataOf('hass.state_changed.binary_sensor.hall_motion')).toHaveLength(1);
  });

  it('runs the whole cookbook, through a restart', async () => {
    await server.set('study_temperature', 20);
    const { bus, home, failures, dataOf, caughtUp, skip } = await connected();
    const store = await openStore(join(folderWith({}), 'headgate.db'));
    const host = createAppHost(bus, { home, store });
    onTestFinished(() => host.stop().then(() => store.close()));
    const load = (app: AppClass<any>, config = {}) => host.load(app.name, app, config);
    const messages = () =>
      dataOf('hass.call_service.notify.mobile_app_phone').map(({ serviceData }) => serviceData.message);
    const told = (message: string, times = 1) =>
      until(() => messages().filter((each) => each === message).length === times);
    const skipTo = (job: string) =>
      skip(host.jobs().find(({ name }) => name === job)!.nextTime! - bus.scheduler.now());
    const set = (helper: string, value: boolean | number) =>
      server
        .set(helper, value)
        .then(() =>
          until(() => {
            const shown = home
              .getStates()
              .find(({ entityId }) => entityId.endsWith(`sensor.${helper}`))?.state;
            return typeof value === 'number' ? Number(shown) === value : shown === (value ? 'on' : 'off');
          }),
        )
        .then(caughtUp);

    await load(Porch);
    skipTo('evening');
    await becomes('light.porch', 'on');
    await caughtUp();
    skipTo('night');
    await becomes('light.porch', 'off');
    await host.unload('Porch');
    await load(Forecast);
    skipTo('umbrella');
    await told('Take an umbrella');
    await host.unload('Forecast');

    for (const app of [Pump, MotionLight, Washer, DoorReminder, Thermostat, Remote, Counter]) await load(app);
    await caughtUp();
    await set('study_temperature', 18);
    await becomes('switch.heater', 'on');
    await server.api('events/press_remote', { type: 'single' });
    await becomes('light.desk', 'on');
    for (const on of [true, false]) await set('doorbell', on);
    await becomes('sensor.doorbell_rings', '1');
    await home.setState('sensor.doorbell_rings', 1, { icon: 'mdi:bell' });
    skipTo('start');
    await becomes('switch.pump', 'on');
    for (const on of [true, false]) await set('hall_motion', on);
    await becomes('light.hall', 'on');
    for (const watts of [2000, 2]) await set('washer_power', watts);
    await set('back_door', true);
    expect(failures).toEqual([]);

    // Every wait runs out while the server is down, and so do the first tries to stop the pump.
    await server.stop();
    await until(() => !home.stats().connected);
    skip(11 * MINUTE);
    await until(() => (skip(MINUTE), failures.includes('Pump')));
    await server.start();
    await becomes('switch.pump', 'off');
    await becomes('light.hall', 'off');
    await told('The laundry is done');
    await told('The back door is open');
    expect(dataOf('hass.connected')).toEqual([{ restarted: true }]);
    expect(dataOf('hass.state_changed.switch.pump').map(({ newState }) => newState.state)).toEqual([
      'on',
      'off',
    ]);

    await server.api('events/mobile_app_notification_action', { action: 'SNOOZE_DOOR' });
    await caughtUp();
    skipTo('snoozed');
    await told('The back door is open', 2);
    await set('study_temperature', 22);
    await becomes('switch.heater', 'off');
    await set('doorbell', true);
    await becomes('sensor.doorbell_rings', '2');
    expect((await server.api('states/sensor.doorbell_rings')).attributes).toEqual({ icon: 'mdi:bell' });
    // The remote's old press came back with the server, and was not taken for a new one.
    expect(dataOf('hass.call_service.light.toggle')).toHaveLength(1);
    await until(() => host.jobs().length === 1);
  });

  it('runs the first guide, when `headgate run` starts before the server does', async () => {
    const guide = readFileSync(join(import.meta.dirname, '../../docs/guides/first-automation.md'), 'utf8');
    const folder = folderWith({});
    await startCommand(['init'], folder).ended;
    const starter = readFileSync(join(folder, 'headgate.toml'), 'utf8');
    const table = /\[apps\.hall\][^`]+/.exec(guide)![0].replace('minutes = 5', 'minutes = 0.02');
    writeFiles(folder, {
      'apps/hall.ts': /\/\/ hall\.ts\n[^]+?(?=```)/.exec(guide)![0],
      'headgate.toml': `${starter}\n${table}\n[home_assistant]\nurl = "${server.url}"\n`,
    });
    await server.stop();
    const run = startCommand(['run'], folder, { HASS_TOKEN: server.tokens.admin });
    await run.printed('stderr', 'Trying again');
    await server.start();
    await run.printed('stdout', 'Running 2 of 2');
    await server.set('hall_motion', true);
    await becomes('light.hall', 'on');
    await server.set('hall_motion', false);
    await becomes('light.hall', 'off');
    run.child.kill('SIGTERM');
    expect((await run.ended).code).toBe(0);
  });
});
