import { describe, expect, it } from 'vitest';
import { createBus } from '../bus/index.js';
import { createTestHome, type TestHomeOptions } from '../testing/home/index.js';
import { App, createAppHost } from './index.js';

let latest: App;
class Probe extends App {
  override onInitialize() {
    latest = this as App;
  }
}
class Other extends Probe {}

async function started(options?: TestHomeOptions) {
  const home = createTestHome(options);
  await home.load(Probe);
  return { home, api: latest.api, bus: latest.bus };
}

describe('the store', () => {
  it('keeps copies, for each app, across a reload', async () => {
    const { home, api } = await started();
    const value = { list: [1, null], text: '\u0000☀' };
    await api.store.set('__proto__', value);
    value.list.length = 0;
    await home.load(Other);
    expect(await latest.api.store.get('__proto__')).toBeUndefined();
    await home.load(Probe);
    expect(await latest.api.store.get('__proto__')).toEqual({ list: [1, null], text: '\u0000☀' });
    await latest.api.store.delete('__proto__');
    expect(await api.store.get('__proto__')).toBeUndefined();
  });

  it.each([
    [undefined, 'Use delete'],
    [{ at: new Date() }, 'at is an instance of Date'],
    [[NaN], 'is NaN'],
    ['x'.repeat(2 ** 20), 'too large'],
  ])('refuses value %#, which would not come back as it went in', async (value, message) => {
    const { api } = await started();
    await api.store.set('key', 1);
    await expect(api.store.set('key', value)).rejects.toThrow(message);
    expect(await api.store.get('key')).toBe(1);
  });
});

describe('in a test home', () => {
  it("an app's own calls, events and states come back to it, with the context of the call", async () => {
    const { home, api, bus } = await started({ states: { 'light.a': 'off' }, obeyCalls: true });
    const seen: unknown[] = [];
    bus.onCallService('light.*', ({ data }) => seen.push(data.context), { name: 'call' });
    bus.onStateChange('light.a', ({ data }) => seen.push(data.newState.context), { name: 'state' });
    bus.on('hass.event.bell', ({ data }) => seen.push(data), { name: 'event' });

    const call = await api.callService('light', 'turn_on', { entity_id: 'light.a' }, { returnContext: true });
    const fired = await api.fireEvent('bell', { times: 2 });
    await home.setState('light.a', 'off', undefined, { userId: 'anna' });
    await api.setState('sensor.new', 5, { unit: 'W' });
    expect(seen).toEqual([
      call.context,
      call.context,
      { times: 2, context: fired.context },
      { id: expect.any(String), parentId: null, userId: 'anna' },
    ]);
    expect(home.events).toMatchObject([{ type: 'bell', data: { times: 2 } }]);
    expect(home.getState('sensor.new')).toMatchObject({ state: '5', attributes: { unit: 'W' } });
  });

  it.each([
    ['on', 'toggle', {}, 'off'],
    ['closed', 'open_cover', {}, 'open'],
    ['unlocked', 'lock', {}, 'locked'],
    ['1', 'set_value', { value: 2 }, '2'],
    ['unavailable', 'turn_on', {}, 'unavailable'],
    ['idle', 'turn_on', {}, 'idle'],
  ])('an entity that is %s obeys %s only on request', async (before, service, data, after) => {
    for (const obeyCalls of [false, true]) {
      const { home, api } = await started({ states: { 'a.b': before }, obeyCalls });
      await api.callService('a', service, data, { target: { entity_id: ['a.b', 'a.missing'] } });
      expect(home.getState('a.b')?.state).toBe(obeyCalls ? after : before);
    }
  });

  it('a response needs returnResponse, and a command needs a mock', async () => {
    const { home, api } = await started();
    home.mockService('a.b', () => 42);
    expect(await api.callService('a', 'b')).toBeUndefined();
    expect(await api.callService('a', 'b', {}, { returnResponse: true })).toBe(42);
    await expect(api.send({ type: 'get_panels' })).rejects.toThrow('no mock');
    home.mockCommand('get_panels', ({ type }) => [type]);
    expect(await api.send({ type: 'get_panels' })).toEqual(['get_panels']);
  });

  it('a handler that answers its own calls is stopped, with a warning', async () => {
    const codes: string[] = [];
    const { home, api, bus } = await started({ bus: { onWarning: ({ code }) => codes.push(code) } });
    bus.onCallService('*', () => api.callService('notify', 'me'), { name: 'tell' });
    await home.fireServiceCall('light', 'turn_on');
    expect(codes).toEqual(['endless-calls']);
  });

  it('a call waits through a short outage, and fails in a long one', async () => {
    const { home, api } = await started();
    await home.disconnect();
    const lost = expect(api.callService('a', 'lost')).rejects.toMatchObject({ code: 'timeout' });
    await home.advance(20_000);
    void api.callService('a', 'late');
    await home.advance(20_000);
    await home.reconnect();
    await lost;
    expect(home.calls).toMatchObject([{ service: 'late' }]);
  });
});

it('a home with only the three basic members still hosts apps, and names what it lacks', async () => {
  const home = { getState: () => undefined, getStates: () => [], callService: async () => 'done' };
  await createAppHost(createBus(), { home, timeZone: 'Asia/Tokyo' }).load('probe', Probe);
  expect([await latest.api.callService('a', 'b'), latest.api.timeZone]).toEqual(['done', 'Asia/Tokyo']);
  await expect(latest.api.fireEvent('x')).rejects.toThrow('this home has no fireEvent');
  expect(() => createAppHost(createBus(), { timeZone: 'Amsterdam' })).toThrow('the name of a time zone');
});
