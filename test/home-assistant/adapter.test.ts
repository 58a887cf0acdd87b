import { once } from 'node:events';
import { inspect } from 'node:util';
import { createBus, type BusOptions } from 'headgate';
import { App, createAppHost, type AppApi, type AppBus } from 'headgate/apps';
import { connectHomeAssistant, type HomeAssistantOptions } from 'headgate/home-assistant';
import { firstValueFrom } from 'rxjs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { VirtualClock } from '../../src/testing/virtual-clock.js';
import { FakeServer, TOKEN } from './server.js';

const SMOKE = 'binary_sensor.smoke';
const POWER = 'sensor.power';
const until = (condition: () => unknown) => vi.waitUntil(condition, { timeout: 30_000, interval: 2 });

/** Time stands still, so pauses and timeouts pass only when a test says so. */
async function setUp(busOptions: BusOptions = {}, server?: FakeServer) {
  const ha = server ?? (await FakeServer.start({ [SMOKE]: 'off', [POWER]: '0' }));
  const clock = new VirtualClock();
  const warnings: string[] = [];
  const bus = createBus({ scheduler: clock, onWarning: ({ code }) => warnings.push(code), ...busOptions });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const advance = (ms: number) => {
    const end = clock.now() + ms;
    while (clock.fireNext(end));
    clock.moveTo(end);
  };
  const connect = (options: Partial<HomeAssistantOptions> = {}) =>
    connectHomeAssistant(bus, { url: ha.url, token: TOKEN, signal: stop.signal, ...options });
  return { server: ha, bus, clock, warnings, advance, connect };
}

async function connected(busOptions: BusOptions = {}, options: Partial<HomeAssistantOptions> = {}) {
  const parts = await setUp(busOptions);
  const { server, bus, advance } = parts;
  const home = await parts.connect(options);
  const load = (register: (bus: AppBus, api: AppApi) => void) =>
    createAppHost(bus, { home }).load(
      'test',
      class extends App {
        override onInitialize() {
          register(this.bus, this.api);
        }
      },
    );
  return {
    ...parts,
    home,
    load,
    watch: async (everyTransition = false) => {
      const seen: string[] = [];
      await load(({ onStateChange }) =>
        onStateChange(
          '*',
          ({ data }) => seen.push(`${data.entityId} ${data.oldState?.state}>${data.newState?.state}`),
          {
            name: 'all',
            everyTransition,
          },
        ),
      );
      return seen;
    },
    /** The socket keeps its order, so the answer to a call comes after all that was sent before it. */
    caughtUp: () => home.callService('test', 'marker'),
    outage: async (meanwhile: () => void) => {
      server.goDown();
      await until(() => parts.warnings.includes('home-assistant-disconnected'));
      meanwhile();
      server.up = true;
      advance(250);
    },
  };
}

describe('connecting', () => {
  it('names a bad token without showing it, and does not try again', async () => {
    const { connect, clock } = await setUp();
    const error = await connect({ token: 'wrong-secret', waitForServer: true }).catch((reason) => reason);
    expect(error).toMatchObject({ name: 'HomeAssistantError', code: 'invalid_auth' });
    expect(error.message).toContain('refused the token');
    expect(inspect(error)).not.toContain('wrong-secret');
    expect(clock.timerCount).toBe(0);
  });

  it('names the address and the cause when nothing answers properly', async () => {
    const { connect, server } = await setUp();
    await expect(connect({ url: `${server.url}/other` })).rejects.toMatchObject({
      code: 'cannot_connect',
      message: expect.stringMatching(/other\/api\/websocket: .*400.*leave its path out/),
    });
  });

  it.each([
    '/lovelace/0',
    '/dashboard-wall/0?edit=1',
    '/wall-panel/2',
    '/config/integrations/dashboard#x',
    '/?auth_callback=1',
  ])('takes the pasted address %s', async (page) => {
    const { connect, server } = await setUp();
    expect((await connect({ url: server.url + page })).stats().connected).toBe(true);
  });

  it('waits for a server that is not up yet, if asked to', async () => {
    const { connect, server, warnings, advance } = await setUp();
    server.up = false;
    const connecting = connect({ waitForServer: true });
    await until(() => warnings.length > 0);
    server.up = true;
    advance(250);
    expect((await connecting).getState(SMOKE)?.state).toBe('off');
  });

  it('refuses wrong options without showing the token', async () => {
    const { connect } = await setUp();
    await expect(connect({ url: TOKEN })).rejects.toThrow(/url must be an http.*user name$/);
    await expect(connect({ token: ' ' })).rejects.toThrow('token must be');
    await expect(connect({ timeout: 1 } as never)).rejects.toThrow(/unknown option 'timeout'.*callTimeoutMs/);
  });

  it("falls back to state changes with a token that is no administrator's", async () => {
    const { connect, server, warnings, bus } = await setUp();
    server.admin = false;
    const home = await connect();
    await expect(home.setState('sensor.a', 1)).rejects.toMatchObject({ code: 'unauthorized' });
    expect(server.failedLogins).toBe(0);
    const event = firstValueFrom(bus.observe('*'));
    server.set(SMOKE, 'on');
    expect((await event).topic).toBe(`hass.state_changed.${SMOKE}`);
    expect(warnings).toEqual(['home-assistant-not-admin']);
  });

  it('holds no timer once closed, and rejects calls', async () => {
    const { home, clock } = await connected();
    await home.close();
    expect(await home.closed).toBeUndefined();
    expect(clock.timerCount).toBe(0);
    await expect(home.callService('light', 'turn_on')).rejects.toMatchObject({ code: 'closed' });
  });
});

describe('events', () => {
  it('reads coalesced frames in order, and every kind of event', async () => {
    const { server, bus, caughtUp } = await connected();
    const events: unknown[] = [];
    bus.observe('*').subscribe(({ topic, data }) => events.push([topic, data]));
    server.set(SMOKE, 'on', { battery: 9 });
    server.fire('call_service', {
      domain: 'light',
      service: 'toggle',
      service_data: { entity_id: 'light.a' },
    });
    server.fire('zha_event', { command: 'press' });
    await caughtUp();
    expect(server.largestFrame).toBe(3);
    expect(events).toMatchObject([
      [
        `hass.state_changed.${SMOKE}`,
        { oldState: { state: 'off' }, newState: { attributes: { battery: 9 } } },
      ],
      ['hass.call_service.light.toggle', { entityIds: ['light.a'] }],
      ['hass.event.zha_event', { command: 'press' }],
    ]);
    expect(server.violations).toEqual([]);
  });

  it.each([
    [false, ['light.new on>off']],
    [true, ['light.new undefined>on', 'light.new on>off', 'light.new off>undefined']],
  ])('takes null old and new states (everyTransition: %s)', async (everyTransition, expected) => {
    const { server, home, watch, caughtUp } = await connected();
    const seen = await watch(everyTransition);
    for (const state of ['on', 'off', null]) server.set('light.new', state);
    await caughtUp();
    expect(seen).toEqual(expected);
    expect(home.getState('light.new')).toBeUndefined();
  });

  it('skips a malformed event, and goes on', async () => {
    const { server, home, watch, caughtUp, warnings } = await connected();
    const seen = await watch();
    server.fire('state_changed', { entity_id: 7 });
    server.set(SMOKE, 'on');
    await caughtUp();
    expect(seen).toEqual([`${SMOKE} off>on`]);
    expect([home.stats().malformed, warnings]).toEqual([1, ['home-assistant-malformed']]);
  });

  it('connects again after a frame that is not JSON', async () => {
    const { server, home, warnings, advance } = await connected();
    server.sendRaw('{');
    await until(() => warnings.length > 0);
    advance(250);
    await until(() => home.stats().connected);
    expect(home.stats().reconnects).toBe(1);
  });
});

describe('gaps', () => {
  it('delivers an alarm that was raised during an outage, and nothing for what stayed the same', async () => {
    const { server, home, watch, outage } = await connected();
    const seen = await watch(true);
    await outage(() => {
      server.set(SMOKE, 'on');
      server.set(POWER, '0');
    });
    await until(() => home.stats().connected);
    expect(seen).toEqual([`${SMOKE} off>on`]);
    expect(server.violations).toEqual([]);
  });

  it('survives a restart through STARTING, in which entities are missing and then new', async () => {
    const { server, home, watch, outage, advance, warnings, caughtUp } = await connected();
    const seen = await watch(true);
    await outage(() => {
      server.phase = 'STARTING';
      server.states.clear();
    });
    await until(() => warnings.includes('home-assistant-starting'));
    const call = home.callService('notify', 'phone');
    server.set(POWER, 'unavailable');
    server.set(POWER, '0');
    server.set(SMOKE, 'on');
    expect([home.stats().connected, home.getState(SMOKE)?.state, server.calls]).toEqual([false, 'off', []]);

    server.phase = 'RUNNING';
    advance(500);
    await call;
    server.set(POWER, '5');
    await caughtUp();
    expect(seen).toEqual([`${SMOKE} off>on`, `${POWER} 0>5`]);
  });

  it('judges an entity that comes back only after the restart against its old state', async () => {
    const { server, home, watch, outage, caughtUp } = await connected();
    const seen = await watch();
    await outage(() => server.states.clear());
    await until(() => home.stats().connected);
    server.set(POWER, '0');
    server.set(SMOKE, 'unavailable');
    server.set(SMOKE, 'on');
    await caughtUp();
    expect(seen).toEqual([`${SMOKE} off>on`]);
  });

  it('neither loses nor repeats the changes that share a frame with the snapshot', async () => {
    const { server, home, watch, outage } = await connected();
    const seen = await watch();
    server.once('before get_states', () => server.set(POWER, '2'));
    server.once('get_states', () => server.set(POWER, '3'));
    await outage(() => server.set(POWER, '1'));
    await until(() => home.stats().connected);
    expect(seen).toEqual([`${POWER} 0>1`, `${POWER} 1>2`, `${POWER} 2>3`]);
    expect(home.getState(POWER)?.state).toBe('3');
  });

  it('gives up a connection that has gone silent', async () => {
    const { server, home, advance, caughtUp } = await connected({}, { heartbeatMs: 1000 });
    advance(1000);
    await caughtUp();
    server.ignored.add('ping');
    advance(1000);
    expect(home.stats().connected).toBe(true);
    advance(1000);
    expect(home.stats().connected).toBe(false);
  });

  it('ends for good when the token has been revoked', async () => {
    const { server, home, outage } = await connected();
    await outage(() => (server.token = 'another'));
    expect(await home.closed).toMatchObject({ code: 'invalid_auth' });
  });
});

describe('service calls', () => {
  it("sends data and target, and returns the response or the server's error", async () => {
    const { server, home } = await connected();
    const options = { target: { area_id: 'hall' }, returnResponse: true };
    expect(await home.callService('light', 'turn_on', { brightness: 9 }, options)).toEqual({ answer: 42 });
    expect(server.calls).toMatchObject([
      { domain: 'light', service: 'turn_on', service_data: { brightness: 9 }, target: { area_id: 'hall' } },
    ]);
    await expect(home.callService('missing', 'x')).rejects.toMatchObject({ code: 'not_found' });
  });

  it('times out, and says whether the call was sent', async () => {
    const { server, home, advance } = await connected({}, { callTimeoutMs: 100 });
    server.ignored.add('call_service');
    const unanswered = home.callService('light', 'turn_on');
    advance(100);
    await expect(unanswered).rejects.toMatchObject({
      code: 'timeout',
      message: expect.stringContaining('may still carry'),
    });

    const cut = home.callService('light', 'turn_off');
    await until(() => server.calls.length === 2);
    server.goDown();
    await expect(cut).rejects.toMatchObject({ code: 'connection_lost' });

    const unsent = home.callService('light', 'toggle', {}, { timeoutMs: 50 });
    advance(50);
    await expect(unsent).rejects.toThrow('it was not sent');
  });
});

describe('a burst of 5,000 events on a saturated bus', () => {
  async function burst(busOptions: BusOptions) {
    const parts = await connected({ maxConcurrentDispatches: 2, ...busOptions });
    const { server, load, bus } = parts;
    const readings: (string | undefined)[] = [];
    let open!: () => void;
    const opened = new Promise<void>((resolve) => (open = resolve));
    await load(({ onStateChange }, api) => {
      onStateChange(POWER, ({ data }) => opened.then(() => readings.push(data.newState?.state)), {
        name: 'archive',
      });
      onStateChange(POWER, () => opened, { name: 'meter', backpressure: 'drop_newest' });
      onStateChange(SMOKE, () => api.callService('notify', 'phone'), { name: 'smoke', changedTo: 'on' });
    });
    for (let reading = 1; reading <= 5000; reading++) {
      server.set(POWER, String(reading));
      // The alarm is over again before the bus has room for it.
      if (reading === 2500 || reading === 2600) server.set(SMOKE, reading === 2500 ? 'on' : 'off');
    }
    await parts.caughtUp();
    expect(parts.home.getState(POWER)?.state).toBe('5000');
    expect(bus.stats().inFlight).toBe(2);

    const notified = once(server, 'call_service');
    open();
    expect(await notified).toMatchObject([{ domain: 'notify' }]);
    await until(() => parts.home.stats().pending === 0 && bus.stats().backlog === 0);
    const outcomes = Object.fromEntries(bus.stats().listeners.map((each) => [each.name, each.outcomes]));
    return { ...parts, readings, outcomes };
  }

  it('runs the smoke alarm, and the power meter counts drops', async () => {
    const { outcomes, home } = await burst({});
    expect(outcomes).toEqual({
      archive: { handled: 5000 },
      meter: { handled: 1, backpressureDropped: 4999 },
      smoke: { handled: 1 },
    });
    expect(home.stats()).toMatchObject({ published: 5002, refused: 0, reconnects: 0 });
  });

  it('counts and logs refusals, stays connected, and publishes the missed changes once there is room', async () => {
    const { outcomes, home, warnings, readings } = await burst({ maxBacklog: 100 });
    const { published, refused, merged, lost, reconnects } = home.stats();
    expect(outcomes.smoke).toEqual({ handled: 1 });
    expect(refused).toBeGreaterThan(4800);
    expect([published + merged, lost, reconnects]).toEqual([5002, 0, 0]);
    expect(warnings).toEqual(['home-event-refused']);
    expect(readings.at(-1)).toBe('5000');
    expect(readings).toEqual(readings.toSorted((a, b) => Number(a) - Number(b)));
  });
});

describe('the rest of the home', () => {
  it.each([false, true])(
    'tells of its return before the missed changes (restarted: %s)',
    async (restarted) => {
      const { bus, server, outage } = await connected();
      const events: unknown[] = [];
      bus.observe('hass.*').subscribe(({ topic, data }) => events.push([topic, data]));
      await outage(() => {
        if (restarted) server.states.clear();
        server.set(POWER, '0');
        server.set(SMOKE, 'on');
      });
      await until(() => events.length === 4);
      expect(events).toMatchObject([
        ['hass.disconnected', {}],
        ['hass.connected', { restarted }],
        [`hass.state_changed.${SMOKE}`, restarted ? {} : { late: true }],
        ['hass.synced', {}],
      ]);
    },
  );

  it('subscribes again after an outage, until it is unsubscribed or closed', async () => {
    const { server, home, outage, caughtUp } = await connected();
    const seen: unknown[] = [];
    const rendered$ = home.subscribe(Object.freeze({ type: 'render_template', template: '{{ 1 }}' }));
    const first = rendered$.subscribe((event: any) => seen.push(event.data.n));
    await outage(() => {});
    await caughtUp();
    server.fire('rendered', { n: 1 });
    await caughtUp();
    first.unsubscribe();
    await caughtUp();
    expect(server.received.filter(({ type }) => type === 'unsubscribe_events')).toHaveLength(1);
    await expect(firstValueFrom(home.subscribe({ type: 'render_template' }))).rejects.toMatchObject({
      code: 'invalid_format',
    });
    rendered$.subscribe({ complete: () => seen.push('end') });
    await home.close();
    expect(seen).toEqual([1, 'end']);
  });

  it('carries attributes over a restart that forgot the entity', async () => {
    const { server, home, outage } = await connected();
    await home.setState('sensor.rings', 1, { unit: 'rings' });
    await home.setState('sensor.last', 'unknown', { icon: 'bell' });
    await outage(() => server.states.clear());
    await home.setState('sensor.rings', 2);
    await home.setState('sensor.last', 'now');
    expect(home.getStates().map(({ attributes }) => attributes)).toEqual([
      { unit: 'rings' },
      { icon: 'bell' },
    ]);
  });

  it('follows a change of the time zone', async () => {
    const { server, home } = await connected();
    server.timeZone = 'Europe/Oslo';
    server.fire('core_config_updated');
    await until(() => home.getLocation().timeZone !== 'Asia/Tokyo');
    expect(home.getLocation()).toMatchObject({ timeZone: 'Europe/Oslo', elevation: 40 });
  });

  it.each([
    ['off', 'known', 0],
    ['on', 'known', 1],
    ['off', 'not noticed yet', 0],
  ])('judges a hold on finding %s, after an outage that was %s', async (state, outage, sirens) => {
    const { bus, home, server, load, advance, caughtUp, warnings } = await connected();
    await load(({ onStateChange }) =>
      onStateChange(SMOKE, () => {}, { name: 'siren', changedTo: 'on', forMs: 200 }),
    );
    server.set(SMOKE, 'on');
    await caughtUp();
    if (outage !== 'known') {
      server.ignored.add('ping');
      advance(200);
    }
    server.goDown();
    await until(() => warnings.includes('home-assistant-disconnected'));
    server.set(SMOKE, state);
    advance(200);
    expect(bus.stats().outcomes).toEqual({});
    server.up = true;
    server.ignored.clear();
    advance(50);
    await home.whenSynced();
    await caughtUp();
    expect(bus.stats().outcomes.handled ?? 0).toBe(sirens);
  });

  it('fires events, sends commands and sets states, and knows the time zone', async () => {
    const { server, load, caughtUp } = await connected();
    let api!: AppApi;
    const heard: unknown[] = [];
    await load((bus, given) => {
      api = given;
      bus.on('hass.event.bell', ({ data }) => heard.push(data), { name: 'bell' });
    });
    const context = { id: '1', parentId: null, userId: 'token' };
    expect(await api.fireEvent('bell', { times: 2 })).toEqual({ context });
    expect(await api.callService('a', 'b', {}, { returnContext: true, returnResponse: true })).toEqual({
      context,
      response: { answer: 42 },
    });
    expect(await api.send(Object.freeze({ type: 'get_config', id: 1 }))).toMatchObject({ state: 'RUNNING' });
    await expect(api.send({ type: 'nonsense' })).rejects.toMatchObject({ code: 'unknown_command' });

    await api.setState('sensor.rings', 1, { unit: 'rings' });
    await caughtUp();
    await api.setState('sensor.rings', 2);
    await caughtUp();
    expect(api.getState('sensor.rings')).toMatchObject({ state: '2', attributes: { unit: 'rings' } });
    server.admin = false;
    for (const rings of [3, 4])
      await expect(api.setState('sensor.rings', rings)).rejects.toMatchObject({ code: 'unauthorized' });
    expect(server.failedLogins).toBe(1);
    expect([heard, api.timeZone, server.violations]).toEqual([[{ times: 2, context }], 'Asia/Tokyo', []]);
  });
});
