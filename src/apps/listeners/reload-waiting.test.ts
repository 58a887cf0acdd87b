import { BehaviorSubject, bufferCount, concatMap, debounceTime, map, timer } from 'rxjs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createBus } from '../../bus/index.js';
import { debounce, mode } from '../../operators/index.js';
import { createTestHome } from '../../testing/home/index.js';
import { App, createAppHost, type AppBus, type StateChangeOptions } from '../index.js';

const A = 'sensor.a';
const name = 'test';

type Code = (bus: AppBus, note: (value: unknown) => void, version: number) => unknown;

/** `seen` has the version, the value and the time of each note. */
async function running(code: Code) {
  const home = createTestHome({ states: { [A]: 0 }, start: new Date(0), bus: { onError() {} } });
  const seen: string[] = [];
  let versions = 0;
  class Test extends App {
    override onInitialize() {
      const version = ++versions;
      const { bus } = this;
      code(bus, (value) => seen.push(`v${version} ${String(value)} @${bus.scheduler.now()}`), version);
    }
  }
  await home.load(Test);
  return {
    ...home,
    seen,
    warnings: () => home.logs.map(({ values }) => values[0]),
    /** Sets each state, saves the app 50 ms later, and lets everything finish. */
    async saveAfter(states: number[], later: number[] = []) {
      for (const state of states) await home.setState(A, state);
      await home.advance(50);
      await home.load(Test);
      for (const state of later) await home.setState(A, state);
      await home.advance(10_000);
    },
  };
}

const slowListener =
  (options: Partial<StateChangeOptions<false>>): Code =>
  (bus, note) =>
    bus.onStateChange(A, ({ data }, ctx) => (note(data.newState.state), ctx.sleep(100)), {
      name,
      ...options,
    });

const statesOf = (bus: AppBus) => bus.states(A).pipe(map(({ data }) => data.newState.state));

describe('what waits at a reload goes to the new version', () => {
  it.each<[Partial<StateChangeOptions<false>>, number[], string[]]>([
    [{ mode: 'queued' }, [4], ['v1 1 @0', 'v2 2 @100', 'v2 3 @200', 'v2 4 @300']],
    [{ concurrency: 2 }, [], ['v1 1 @0', 'v1 2 @0', 'v2 3 @100']],
    [{ debounceMs: 500 }, [], ['v2 3 @550']],
    [{ debounceMs: 500 }, [4], ['v2 4 @550']],
    [{ debounceMs: 500, immediate: true }, [], ['v2 3 @550']],
    [{ forMs: 10, mode: 'queued' }, [], ['v1 3 @10']],
  ])('under %o, before the changes %o', async (options, later, expected) => {
    const home = await running(slowListener(options));
    await home.saveAfter([1, 2, 3], later);
    expect([home.seen, home.warnings()]).toEqual([expected, []]);
  });

  it('when it waits for a retry', async () => {
    const home = await running((bus, note, version) =>
      bus.onStateChange(A, () => (version === 1 ? Promise.reject(new Error('A bug')) : note('mended')), {
        name,
        retry: { attempts: 2, delayMs: 1000 },
      }),
    );
    await home.saveAfter([1]);
    expect(home.seen).toEqual(['v2 mended @50']);
  });

  it.each<[string, Code, string[]]>([
    [
      'bufferCount',
      (bus, note) => statesOf(bus).pipe(bufferCount(4)).listen(note, { name }),
      ['v2 1,2,3,4 @50'],
    ],
    [
      'debounceTime',
      (bus, note) =>
        bus
          .states(A)
          .pipe(debounceTime(500))
          .listen(() => note('quiet'), { name }),
      ['v2 quiet @550'],
    ],
    ['debounce', (bus, note) => statesOf(bus).pipe(debounce(500)).listen(note, { name }), ['v2 3 @550']],
  ])('from %s', async (operator, code, expected) => {
    const home = await running(code);
    await home.saveAfter([1, 2, 3], operator === 'bufferCount' ? [4] : []);
    expect([home.seen, home.warnings()]).toEqual([expected, []]);
  });

  it.each([concatMap, (project: (state: string) => any) => mode('queued', project)])(
    'from a queue in a pipe, but for the event whose work has begun',
    async (queue) => {
      const home = await running((bus, note) =>
        statesOf(bus)
          .pipe(queue((state: string) => (note(state), timer(100))))
          .listen(() => {}, { name }),
      );
      await home.saveAfter([1, 2, 3], [4]);
      expect(home.seen).toEqual(['v1 1 @0', 'v2 2 @50', 'v2 3 @150', 'v2 4 @250']);
      expect(home.warnings()).toEqual([expect.stringContaining('cancelled 1 of')]);
    },
  );

  it.each([
    ['name', { name: 'renamed' }, 'hass.*'],
    ['topic', { name }, 'other'],
  ])('unless that has no listener with its %s', async (_, options, topic) => {
    const home = await running((bus, note, version) =>
      version === 1 ? bus.on('hass.*', note, { name, debounceMs: 500 }) : bus.on(topic, note, options),
    );
    await home.saveAfter([1]);
    expect([home.seen, home.warnings()]).toEqual([[], [expect.stringContaining('cancelled 1 of')]]);
  });

  it('but a stored timer only fires again', async () => {
    const home = await running((bus, note, version) => {
      if (version === 1) void bus.publishAt(new Date(10), 'ring', null, { name: 'timer' });
      bus.on('ring', () => note('ring'), { name, debounceMs: 500 });
    });
    await home.saveAfter([]);
    expect(home.seen).toEqual([expect.stringContaining('v2 ring')]);
  });
});

it('a job follows the pauseWhile of its own version', async () => {
  const pauses = [new BehaviorSubject(true), new BehaviorSubject(true)];
  const home = await running((bus, note) => {
    // With one subscriber each, the two are alike in every member.
    bus.on('other', note, { name: 'other', pauseWhile: pauses[1] });
    for (const pauseWhile of pauses) bus.runIn(10, () => note('ran'), { name, pauseWhile });
  });
  await home.advance(100);
  pauses[1]!.next(false);
  await home.advance(0);
  expect(home.seen).toEqual(['v1 ran @100']);
});

it('an event that has given way to timers and I/O is not lost to a reload', async () => {
  const bus = createBus();
  const host = createAppHost(bus);
  onTestFinished(() => bus.shutdown().then(host.stop));
  const seen: unknown[] = [];
  class Test extends App {
    override onInitialize() {
      this.bus.on('n', async ({ data }) => seen.push(data), { name });
    }
  }
  await host.load('test', Test);
  // The bus gives way once it has been busy for 10 ms, and until the next turn of the event loop.
  bus.on('busy', (_, ctx) => ctx.sleep(60_000), { timeoutMs: null, name: 'busy' });
  const stop = new AbortController();
  void bus.publish('busy', 0, { signal: stop.signal });
  let published = 0;
  while (seen.length === published && published < 100_000) {
    void bus.publish('n', published++);
    for (let tick = 0; tick < 10; tick++) await Promise.resolve();
  }
  expect(seen.length, 'the last event has given way').toBe(published - 1);
  await host.load('test', Test);
  stop.abort();
  await bus.idle();
  expect(seen).toEqual(Array.from({ length: published }, (_, n) => n));
});
