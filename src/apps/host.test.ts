import { describe, expect, it } from 'vitest';
import { MemoryBroker, memoryTransport } from '../adapters/memory/index.js';
import { createBus } from '../bus/index.js';
import { advanceClock, settle } from '../testing/advance.js';
import { VirtualClock } from '../testing/virtual-clock.js';
import { App, createAppHost, simulateHouse, type LogEntry } from './index.js';

function setUp(slots = 50) {
  const clock = new VirtualClock();
  const bus = createBus({ scheduler: clock, maxConcurrentDispatches: slots });
  const logs: LogEntry[] = [];
  const host = createAppHost(bus, { log: (entry) => logs.push(entry), hookTimeoutMs: 1000 });
  const story: string[] = [];
  const version = (label: string, finish: (app: App) => unknown = () => {}, workMs = 0) =>
    class extends App {
      override async onInitialize() {
        this.bus.on(
          'ping',
          async (_, ctx) => {
            if (workMs) await ctx.sleep(workMs);
            story.push(`${label} ping`);
          },
          { name: 'ping' },
        );
        await finish(this);
      }
      override onShutdown() {
        story.push(`${label} shutdown`);
      }
    };
  const counts = () => bus.stats().listeners.map(({ app, received }) => `${app} ${received}`);
  return { clock, bus, host, story, logs, version, counts, ping: () => bus.publish('ping', 0) };
}

const fail = () => {
  throw new Error('boom');
};

describe('loading', () => {
  it('shares one semaphore between apps, whose listeners may have the same name', async () => {
    const { host, version, ping, bus } = setUp(1);
    await host.load('a', version('a', undefined, 10));
    await host.load('b', version('b', undefined, 10));
    void ping();
    expect(bus.stats()).toMatchObject({ inFlight: 1, waiting: 1 });
  });

  it('leaves nothing of an app that fails, and the others run', async () => {
    const { host, version, ping, story, counts } = setUp();
    let signal!: AbortSignal;
    await host.load('good', version('good'));
    await expect(
      host.load(
        'bad',
        version('bad', (app) => [(signal = app.signal), fail()]),
      ),
    ).rejects.toMatchObject({
      name: 'AppLoadError',
      message: "The app 'bad' failed to load: boom",
    });
    await ping();
    expect([story, counts(), signal.aborted]).toEqual([['good ping'], ['good 1'], true]);
  });

  it('gives up on an onInitialize that hangs, and ignores what it registers later', async () => {
    const { host, version, clock, counts } = setUp();
    let stuck!: App;
    const loading = host.load(
      'a',
      version('a', (app) => new Promise(() => (stuck = app))),
    );
    await Promise.all([
      expect(loading).rejects.toThrow('did not return within 1000 ms'),
      advanceClock(clock, 1000),
    ]);
    expect(stuck.bus.on('ping', () => {}, { name: 'late' }).closed).toBe(true);
    expect(counts()).toEqual([]);
  });

  it('refuses what is no App', async () => {
    await expect(setUp().host.load('a', class {} as never)).rejects.toThrow('a class that extends App');
  });

  it('without a home, learns states from the bus and rejects calls', async () => {
    const { host, version, bus } = setUp();
    let api!: App['api'];
    await host.load(
      'a',
      version('a', (app) => (api = app.api)),
    );
    await bus.publish('hass.state_changed.a.b', { entityId: 'a.b', newState: { state: 'on' } });
    expect(api.getState('a.b')?.state).toBe('on');
    await expect(api.callService('light', 'turn_on')).rejects.toThrow('no Home Assistant is configured');
  });
});

describe('reloading', () => {
  it('swaps at one moment, counts from zero, and leaves other apps alone', async () => {
    const { host, version, ping, story, counts } = setUp();
    await host.load('a', version('v1'));
    await host.load('b', version('b'));
    let ready!: () => void;
    const reloading = host.load(
      'a',
      version('v2', () => new Promise<void>((resolve) => (ready = resolve))),
    );
    await settle();
    await ping();
    ready();
    await reloading;
    expect(counts()).toEqual(['b 1', 'a 0']);
    await ping();
    expect(story).toEqual(['v1 ping', 'b ping', 'v1 shutdown', 'b ping', 'v2 ping']);
  });

  it('leaves the old version running when it fails', async () => {
    const { host, version, ping, story, counts } = setUp();
    await host.load('a', version('v1'));
    await ping();
    await expect(host.load('a', version('v2', fail))).rejects.toThrow('boom');
    await ping();
    expect([story, counts()]).toEqual([['v1 ping', 'v1 ping'], ['a 2']]);
  });

  it('lets a running handler finish before onShutdown, and does not wait for it', async () => {
    const { host, version, ping, story, clock } = setUp();
    await host.load('a', version('v1', undefined, 100));
    void ping();
    await host.load('a', version('v2'));
    await ping();
    await advanceClock(clock, 100);
    expect(story).toEqual(['v2 ping', 'v1 ping', 'v1 shutdown']);
  });

  it('takes reloads that overlap in order', async () => {
    const { host, version, ping, story } = setUp();
    await Promise.all(['v1', 'v2', 'v3'].map((label) => host.load('a', version(label, settle))));
    await ping();
    expect(story).toEqual(['v1 shutdown', 'v2 shutdown', 'v3 ping']);
  });
});

it('keeps its holds and states when a broker delivers old changes again', async () => {
  const clock = new VirtualClock();
  const bus = createBus({ scheduler: clock, transport: memoryTransport({ broker: new MemoryBroker() }) });
  const seen: unknown[] = [];
  class Holder extends App {
    override onInitialize() {
      const note = () => seen.push(clock.now(), this.api.getState('a.b')?.state);
      this.bus.onStateChange('a.b', note, { name: 'held', changedTo: 'on', forMs: 100 });
    }
  }
  await createAppHost(bus).load('a', Holder);
  await bus.start();
  const deliver = async (time: number, from: string, to: string) => {
    const data = { entityId: 'a.b', oldState: { state: from }, newState: { state: to } };
    await bus.publish('hass.state_changed.a.b', data, { id: `${time}`, time });
    await advanceClock(clock, 0);
  };

  await deliver(2, 'off', 'on');
  await advanceClock(clock, 50);
  await deliver(2, 'off', 'on');
  await deliver(1, 'on', 'off');
  await advanceClock(clock, 1000);
  expect(seen).toEqual([100, 'on']);
});

it('stop calls each onShutdown once, reports one that fails, and leaves no timer', async () => {
  const { host, version, story, logs, clock, counts } = setUp();
  await host.load(
    'bad',
    class extends App {
      override onShutdown = fail;
    },
  );
  await host.load('a', version('a'));
  await Promise.all([host.stop(), host.stop()]);
  expect([story, counts(), clock.timerCount]).toEqual([['a shutdown'], [], 0]);
  expect(logs).toMatchObject([{ level: 'error', app: 'bad' }]);
  await expect(host.load('a', version('a'))).rejects.toThrow('the host has stopped');
});

it('the simulated house runs its script, obeys calls, and ends with the bus', async () => {
  const { bus, clock } = setUp();
  const house = simulateHouse(bus, { burstSize: 100 });
  const topics: string[] = [];
  bus.observe('*').subscribe(({ topic }) => topics.push(topic));
  await advanceClock(clock, 5000);
  expect(topics.filter((topic) => topic.endsWith('mains_power'))).toHaveLength(120);
  expect(topics.filter((topic) => topic.endsWith('kitchen_smoke'))).toHaveLength(2);

  await house.callService('light', 'toggle', {}, { target: { entity_id: 'light.hall' } });
  expect(topics.slice(-2)).toEqual(['hass.call_service.light.toggle', 'hass.state_changed.light.hall']);
  expect(house.getState('light.hall')?.state).toBe('on');
  await bus.shutdown();
  expect(clock.timerCount).toBe(0);
});
