import { groupBy, map, mergeMap } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { createBus, PermanentError } from '../../bus/index.js';
import { batch, debounce } from '../../operators/index.js';
import { createTestHome, type TestHomeOptions } from '../../testing/home/index.js';
import { Host } from '../host.js';
import { App, type AppBus, type AppHandler, type AppListenerOptions } from '../index.js';

const A = 'light.a';
const B = 'light.b';

async function homeWith(register: (bus: AppBus, seen: unknown[]) => unknown, bus?: TestHomeOptions['bus']) {
  const home = createTestHome({ states: { [A]: 'off', [B]: 'off' }, start: new Date(0), bus });
  const seen: unknown[] = [];
  class Test extends App {
    override onInitialize() {
      register(this.bus, seen);
    }
  }
  await home.load(Test);
  return { ...home, seen, reload: () => home.load(Test) };
}

describe("an app's flows", () => {
  it('states gives real changes only, and through a batch each counts as a delivery', async () => {
    const home = await homeWith((bus, seen) =>
      bus
        .states('light.*')
        .pipe(
          map(({ data }) => `${data.oldState?.state}>${data.newState.state}`),
          batch({ size: 10, maxWaitMs: 100 }),
        )
        .listen((changes) => seen.push(changes), { name: 'archive' }),
    );
    for (const state of ['unavailable', 'off', 'unavailable', 'on']) await home.setState(A, state);
    await home.setState(A, 'on', { brightness: 1 });
    await home.setState(B, 'on');
    await home.removeState(B);
    await home.advance(100);
    expect(home.seen).toEqual([['off>on', 'off>on']]);
    expect(home.bus.stats().listeners).toMatchObject([{ app: 'Test', name: 'archive', received: 2 }]);
  });

  it('are keyed by entity while the value is still the event', async () => {
    const home = await homeWith((bus, seen) =>
      bus.states('light.*').listen(({ topic }) => seen.push(topic), { name: 'each', throttleMs: 100 }),
    );
    await home.setState(A, 'on');
    await home.setState(B, 'on');
    await home.setState(A, 'off');
    expect(home.seen).toHaveLength(2);
  });

  it('can publish, and are swapped at a reload', async () => {
    const home = await homeWith((bus, seen) => {
      bus
        .from(['a', 'b'])
        .pipe(map(({ topic }) => ({ topic: 'out', data: topic })))
        .publish({ name: 'epic' });
      bus.on('out', ({ data }) => seen.push(data), { name: 'sink' });
    });
    await home.bus.publish('a', 0);
    await home.reload();
    await home.bus.publish('b', 0);
    expect(home.seen).toEqual(['a', 'b']);
  });

  it('give their batches to the old handler at a reload, and what a window held to the new version', async () => {
    const home = await homeWith((bus, seen) => {
      const options = { size: 10, maxWaitMs: 100 };
      bus
        .states('light.*')
        .pipe(
          groupBy(({ topic }) => topic),
          mergeMap((entity) => entity.pipe(batch(options))),
          batch(options),
        )
        .listen((batches) => seen.push(batches.flat().length), { name: 'archive', mode: 'queued' });
      bus
        .states(A)
        .pipe(debounce(100))
        .listen(() => seen.push('quiet'), { name: 'quiet' });
    });
    await home.setState(A, 'on');
    await home.setState(B, 'on');
    await home.reload();
    await home.advance(1000);
    expect(home.seen).toEqual([2, 'quiet']);
    expect(home.bus.stats().outcomes).toEqual({ handled: 3, cancelled: 1 });
    expect(home.logs).toEqual([]);
  });

  it('name their entities to the host, as `on` does', async () => {
    const patterns: string[] = [];
    class Test extends App {
      override onInitialize() {
        this.bus.on(['other', `hass.state_changed.${A}`], () => {}, { name: 'on' });
        this.bus.from(`hass.state_changed.${B}`).listen(() => {}, { name: 'from' });
        this.bus.states('fan.*').listen(() => {}, { name: 'states' });
      }
    }
    await new Host(createBus(), {}, { onEntityNamed: ({ pattern }) => patterns.push(pattern) }).load(
      'test',
      Test,
    );
    expect(patterns).toEqual([A, B, 'fan.*']);
  });

  it('need a name', async () => {
    await expect(homeWith((bus) => bus.from('a').listen(() => {}))).rejects.toThrow(
      'listen: name must be given',
    );
  });
});

type Options = AppListenerOptions<any>;

// Each way gets three events, at 1, 2 and 3 ms, but for the job, which runs once.
describe.each<[string, (bus: AppBus, handler: AppHandler<any>, options: Options) => unknown]>([
  ['onStateChange', (bus, handler, options) => bus.onStateChange(A, handler, options)],
  ['on', (bus, handler, options) => bus.on(`hass.state_changed.${A}`, handler, options)],
  ['states', (bus, handler, options) => bus.states(A).listen(handler, options)],
  ['a job', (bus, handler, options) => bus.runIn(1, handler, options)],
])('%s', (way, register) => {
  async function starts(options: Partial<Options>, work: AppHandler<any>, busy = false) {
    const home = await homeWith(
      (bus, seen) =>
        register(bus, (event, ctx) => (seen.push(bus.scheduler.now()), work(event, ctx)), {
          name: 'test',
          onError() {},
          ...options,
        }),
      { maxConcurrentDispatches: busy ? 1 : 10 },
    );
    home.bus.on('work', (_, ctx) => ctx.sleep(500));
    if (busy) void home.bus.publish('work', 0);
    for (const state of [1, 2, 3]) {
      await home.advance(1);
      await home.setState(A, state);
    }
    await home.advance(200);
    return home.seen;
  }
  const expected = (times: number[]) => (way === 'a job' ? times.slice(0, 1) : times);

  it.each<[Partial<Options>, number[]]>([
    [{ concurrency: 1 }, [1, 11, 21]],
    [{ keyConcurrency: 2, detached: true }, [1, 2, 11]],
    [{ rateLimit: { limit: 1, perMs: 50 } }, [1, 51, 101]],
  ])('takes %o', async (options, times) => {
    expect(await starts(options, (_, ctx) => ctx.sleep(10))).toEqual(expected(times));
  });

  it('runs at once on a reserved slot of a full bus', async () => {
    expect(await starts({}, () => {}, true)).toEqual([]);
    expect(await starts({ reservedSlots: 1 }, () => {}, true)).toEqual(expected([1, 2, 3]));
  });

  it('takes a retry policy', async () => {
    const retry = { attempts: 5, delayMs: (attempt: number) => attempt * 10 };
    const fail: AppHandler<any> = (_, ctx) => {
      throw ctx.attempt < 3 ? new Error('again') : new PermanentError('enough');
    };
    expect(await starts({ retry, once: true }, fail)).toEqual([1, 11, 31]);
  });
});
