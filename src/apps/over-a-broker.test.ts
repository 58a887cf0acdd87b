import { expect, it, onTestFinished, vi } from 'vitest';
import { MemoryBroker, memoryTransport } from '../adapters/memory/index.js';
import { createBus } from '../bus/index.js';
import { batch } from '../operators/index.js';
import { App, createAppHost, simulateHouse, type AppBus } from './index.js';

const LIGHT = 'light.kitchen';

async function hosted(register: (bus: AppBus, version: number) => unknown) {
  const broker = new MemoryBroker();
  const transport = memoryTransport({ broker });
  const bus = createBus({ transport, onError() {} });
  const house = simulateHouse(bus);
  const host = createAppHost(bus, { home: house, log() {} });
  onTestFinished(() => bus.shutdown({ timeoutMs: 0 }).then(host.stop));
  let versions = 0;
  class Test extends App {
    override onInitialize() {
      register(this.bus, ++versions);
    }
  }
  const load = () => host.load('test', Test);
  await load();
  await bus.start();
  const until = (check: () => unknown) => vi.waitFor(check, { timeout: 20_000 });
  const pending = (count: number) => until(() => expect(bus.stats().listeners[0]?.pending).toBe(count));
  return { bus, host, transport, house, load, until, pending };
}

it('a change that waited at a reload comes again, to the new version, behind the old handler', async () => {
  const seen: string[] = [];
  let finish!: () => void;
  const finished = new Promise<void>((resolve) => (finish = resolve));
  const { house, load, until, pending } = await hosted((bus, version) =>
    bus.onStateChange(
      LIGHT,
      ({ data }) => finished.then(() => seen.push(`v${version} ${data.newState.state}`)),
      {
        name: 'light',
        mode: 'queued',
      },
    ),
  );
  house.setState(LIGHT, 'on');
  house.setState(LIGHT, 'off');
  await pending(2);
  await load();
  await pending(1);
  finish();
  await until(() => expect(seen).toEqual(['v1 on', 'v2 off']));
});

it('a batch that was filling at a reload is handled once', async () => {
  const seen: string[] = [];
  const { house, load, until, pending } = await hosted((bus, version) =>
    bus
      .states(LIGHT)
      .pipe(batch({ size: 3, maxWaitMs: 60_000 }))
      .listen(
        (changes) => seen.push(`v${version} ${changes.map(({ data }) => data.newState.state).join()}`),
        {
          name: 'archive',
        },
      ),
  );
  for (const state of [1, 2]) house.setState(LIGHT, state);
  await pending(2);
  await load();
  for (const state of [3, 4, 5]) house.setState(LIGHT, state);
  await until(() => expect(seen).toEqual(['v1 1,2', 'v2 3,4,5']));
});

it('holds and jobs run in the process, and a failed change comes again', async () => {
  const seen = new Set<string>();
  let failures = 1;
  const { house, until } = await hosted((bus) => {
    const flaky = () => (failures-- > 0 ? Promise.reject(new Error('once')) : seen.add('again'));
    bus.onStateChange(LIGHT, flaky, { name: 'flaky', while: (state) => state === 'on' });
    bus.onStateChange(LIGHT, () => seen.add('hold'), { name: 'hold', changedTo: 'on', forMs: 5 });
    bus.runIn(5, () => seen.add('job'), { name: 'job' });
  });
  house.setState(LIGHT, 'on');
  await until(() => expect([...seen].sort()).toEqual(['again', 'hold', 'job']));
});

it("an unloaded app's events wait for it, and the group does not know its jobs", async () => {
  const seen: string[] = [];
  const { bus, host, transport, house, load, until } = await hosted((appBus) => {
    appBus.onStateChange(LIGHT, ({ data }) => seen.push(data.newState.state), { name: 'light' });
    appBus.runIn(60_000, () => {}, { name: 'job' });
  });
  bus.on('hass.*', () => {}, { name: 'another' });
  await host.unload('test');
  house.setState(LIGHT, 'on');
  const known = async () => (await transport.depth()).listeners!.filter(({ app }) => app === 'test');
  await until(async () => expect(await known()).toMatchObject([{ name: 'light', waiting: 1 }]));
  await load();
  await until(() => expect(seen).toEqual(['on']));
});
