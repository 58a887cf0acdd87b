import { bufferCount, debounceTime, Subject, timer } from 'rxjs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createBus, PermanentError } from '../bus/index.js';
import { advanceClock } from '../testing/advance.js';
import { createTestHome, type TestHomeOptions } from '../testing/home/index.js';
import { VirtualClock } from '../testing/virtual-clock.js';
import { App, createAppHost, type AppBus, type StateChangeOptions, type ValueStore } from './index.js';
import { valuesInMemory } from './store/app-store.js';

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const name = 'job';

type Code = (app: App, note: (label?: unknown) => void) => unknown;

/** `seen` has the minute of each note, and its label if that is text. */
async function running(first: Code, options: TestHomeOptions = {}) {
  const home = createTestHome({ start: new Date(0), ...options });
  const seen: (string | number)[] = [];
  const note = (label?: unknown) => {
    const minute = home.bus.scheduler.now() / MINUTE;
    seen.push(typeof label === 'string' ? `${minute} ${label}` : minute);
  };
  const versions: App[] = [];
  let code = first;
  class Test extends App {
    override async onInitialize() {
      versions.push(this);
      await code(this, note);
    }
  }
  await home.load(Test);
  return {
    ...home,
    seen,
    note,
    versions,
    app: () => versions.at(-1)!,
    warnings: () => home.logs.map(({ values }) => String(values[0])),
    save: (next = code) => ((code = next), home.load(Test)),
    restart: async (downMs = 0, meanwhile?: () => unknown) => {
      await home.unload(Test);
      await meanwhile?.();
      await home.advance(downMs);
      await home.load(Test);
    },
  };
}

const nothing = () => {};
const fail = () => Promise.reject(new Error('no'));

describe('runIn, at a save', () => {
  const waiting = (options?: TestHomeOptions) =>
    running(({ bus }, note) => bus.runIn(10 * MINUTE, () => note('old'), { name }), options);

  it.each<[string, Code, string[]]>([
    ['still runs', nothing, ['10 old']],
    ['gives way to its name', ({ bus }, note) => bus.runIn(MINUTE, () => note('new'), { name }), ['6 new']],
    ['is cancelled by its name', ({ bus }) => bus.cancel(name), []],
    ['gives way to a stored timer', ({ bus }) => bus.publishAt(new Date(9 * HOUR), 'x', 0, { name }), []],
    ['runs beside a listener of its name', ({ bus }) => bus.on('x', nothing, { name }), ['10 old']],
  ])('%s', async (_, next, expected) => {
    const home = await waiting();
    await home.advance(5 * MINUTE);
    await home.save(next);
    await home.save();
    await home.advance(HOUR);
    expect([home.seen, home.warnings()]).toEqual([expected, []]);
  });

  it('is left alone by a version that fails', async () => {
    const home = await waiting();
    await expect(home.save(({ bus }) => bus.cancel(name).then(fail))).rejects.toThrow('no');
    await expect(home.save(({ bus }) => (bus.runIn(1, nothing, { name }), fail()))).rejects.toThrow('no');
    await home.advance(HOUR);
    expect(home.seen).toEqual(['10 old']);
  });

  it('keeps its retries', async () => {
    const retry = { attempts: 2, delayMs: MINUTE };
    const home = await running(({ bus }, note) =>
      bus.runIn(0, (_, ctx) => (ctx.attempt === 1 ? fail() : note()), { name, retry }),
    );
    await home.save(nothing);
    await home.advance(HOUR);
    expect(home.seen).toEqual([1]);
  });

  it('can still be set by a handler of the old version, though not over a job of the new', async () => {
    const home = await running(nothing);
    await home.save(({ bus }, note) => bus.runIn(2 * MINUTE, () => note('new'), { name: 'taken' }));
    for (const name of ['free', 'taken'])
      home.versions[0]!.bus.runIn(MINUTE, () => home.note(name), { name });
    await home.advance(HOUR);
    expect(home.seen).toEqual(['1 free', '2 new']);
  });

  it('does not keep a loop of deleted code going', async () => {
    const home = await running(({ bus }, note) => {
      const poll = () => bus.runIn(MINUTE, () => (note(), poll()), { name });
      poll();
    });
    await home.save(nothing);
    await home.advance(HOUR);
    expect([home.seen, home.warnings()]).toEqual([[1, 2], [expect.stringContaining('has been replaced')]]);
  });
});

it.each(['stop', 'restart'] as const)('a %s names each job that it drops, once', async (how) => {
  const home = await running(({ bus }) => {
    bus.runIn(HOUR, nothing, { name: 'pump' });
    bus.runIn(0, nothing, { name: 'done' });
    bus.runEvery(HOUR, nothing, { name: 'goes on' });
    bus.onStateChange('a.b', nothing, { name: 'door', while: () => true, forMs: HOUR });
  });
  await home.setState('a.b', 'on');
  await home[how]();
  home.versions[0]!.bus.runIn(1, nothing, { name: 'too late' });
  expect(home.warnings()).toEqual([
    expect.stringMatching(/'pump' is dropped.*publishAt/),
    expect.stringMatching(/'too late' is dropped/),
  ]);
});

describe('a repeating job', () => {
  const sixHourly: Code = ({ bus }, note) => bus.runEvery(6 * HOUR, note, { name });
  const atSeven =
    (options = {}): Code =>
    ({ bus }, note) =>
      bus.runDaily('07:00', ({ data }) => note(`for ${data.dueTime / MINUTE}`), { name, ...options });

  it.each(['save', 'restart'] as const)('keeps its phase through a %s every five hours', async (how) => {
    const home = await running(sixHourly);
    for (let round = 0; round < 12; round++) await home.advance(5 * HOUR).then(() => home[how]());
    expect(home.seen).toEqual(Array.from({ length: 10 }, (_, i) => (i + 1) * 360));
    expect(home.warnings()).toEqual([]);
  });

  it.each([
    [3, [362, 720], 0],
    [30, [720], 1],
    [363, [722], 1],
  ])('keeps its phase after %i minutes down', async (minutes, expected, warnings) => {
    const home = await running(sixHourly);
    await home.advance(359 * MINUTE);
    await home.restart(minutes * MINUTE);
    await home.restart();
    await home.advance((730 - 359 - minutes) * MINUTE);
    expect([home.seen, home.logs.length]).toEqual([expected, warnings]);
  });

  it('begins anew when its interval is edited, or it is scheduled again', async () => {
    const home = await running(sixHourly);
    await home.advance(HOUR);
    await home.save(({ bus }, note) => bus.runEvery(2 * HOUR, note, { name }));
    await home.advance(3 * HOUR);
    home.app().bus.runEvery(2 * HOUR, home.note, { name });
    await home.advance(2 * HOUR);
    expect(home.seen).toEqual([180, 360]);
  });

  it('ends when a save removes it', async () => {
    const home = await running(sixHourly);
    await home.save(nothing);
    await home.advance(12 * HOUR);
    expect([home.seen, home.jobs(), home.bus.stats().listeners]).toEqual([[], [], []]);
  });

  it.each([
    [1.5, {}, ['420.5 for 420'], []],
    [6, {}, ['425 for 420'], []],
    [7, {}, [], [expect.stringContaining("'job' missed its run of 1970-01-01T07:00")]],
    [61, { graceMs: HOUR }, ['480 for 420'], []],
    [1.5, { graceMs: 0 }, [], [expect.stringContaining('missed')]],
  ])('that is down from 06:59 for %f minutes, with %o, runs %j', async (minutes, options, runs, warnings) => {
    const home = await running(atSeven(options));
    await home.advance(419 * MINUTE);
    await home.restart(minutes * MINUTE);
    await home.restart();
    await home.save();
    expect([home.seen, home.warnings()]).toEqual([runs, warnings]);
  });

  it('is not made up when it is new, or has run', async () => {
    const home = await running(nothing, { start: new Date(421 * MINUTE) });
    await home.save(atSeven());
    await home.advance(24 * HOUR);
    await home.restart();
    expect(home.seen).toEqual(['1860 for 1860']);
  });

  it('is made up when a save cancels its retry', async () => {
    const retry = { attempts: 2, delayMs: 2 * MINUTE };
    const home = await running(({ bus }) => bus.runDaily('07:00', fail, { name, retry }));
    await home.advance(421 * MINUTE);
    await home.save(atSeven());
    expect(home.seen).toEqual(['421 for 420']);
  });

  it('rises earlier at 300 m', async () => {
    const sunrise: Code = ({ bus }) => bus.runAtSun('sunrise', nothing, { name });
    const [low, high, polder] = await Promise.all(
      [0, 300, -4].map(async (elevation) => {
        const home = await running(sunrise, { latitude: 48, longitude: 9, elevation });
        return home.jobs()[0]!.nextTime! / MINUTE;
      }),
    );
    expect([Math.round(low! - high!), polder]).toEqual([4, low]);
  });
});

it.each([
  ['* * * * * *', 8, 120],
  ['*/1 * * * *', 8, 2],
  ['59 6 * * *', 8, 0],
  ['59 6 * * *', 72, 1],
])(
  'after the clock is set back, cron %s follows it or repeats nothing (%i h)',
  async (cron, hours, count) => {
    vi.useFakeTimers({ now: new Date('2025-01-09T06:58:30Z') });
    onTestFinished(() => void vi.useRealTimers());
    const host = createAppHost(createBus(), { timeZone: 'UTC' });
    let runs = 0;
    class Test extends App {
      override onInitialize() {
        this.bus.runCron(cron, () => runs++, { name });
      }
    }
    await host.load('test', Test);
    await vi.advanceTimersByTimeAsync(45 * SECOND);
    vi.setSystemTime(Date.now() - hours * HOUR - 3 * MINUTE);
    await vi.advanceTimersByTimeAsync(MINUTE);
    runs = 0;
    await vi.advanceTimersByTimeAsync(cron.startsWith('*') ? 2 * MINUTE : 9 * HOUR);
    expect(runs).toBe(count);
    await host.stop();
  },
);

describe('publishAt', () => {
  const set = (bus: AppBus, minute: number, data: unknown = 'due') =>
    bus.publishAt(new Date(minute * MINUTE), 'timer', data, { name });
  const listening: Code = ({ bus }, note) => bus.on('timer', ({ data }) => note(data), { name });
  const quiet = { bus: { onError() {} } };

  it('fires once at its time, through a save and a restart', async () => {
    const home = await running(listening);
    await set(home.app().bus, 10);
    expect(home.jobs()).toMatchObject([{ name, nextTime: 10 * MINUTE }]);
    await home.save();
    await home.restart(MINUTE);
    await home.advance(HOUR);
    await home.restart(HOUR);
    expect([home.seen, home.jobs(), home.warnings()]).toEqual([['10 due'], [], []]);
  });

  it('fires late, once its app has all its listeners', async () => {
    const home = await running((app, note) => app.api.store.get('x').then(() => listening(app, note)));
    await set(home.app().bus, 10);
    await home.restart(HOUR);
    expect([home.seen, home.warnings()]).toEqual([['60 due'], []]);
  });

  it.each<[string, (bus: AppBus) => unknown, string[]]>([
    ['replaced', (bus) => set(bus, 20, 'later'), ['20 later']],
    ['cancelled', (bus) => bus.cancel(name), []],
  ])('is %s by its name, also before the store has been read', async (_, change, expected) => {
    const home = await running(listening);
    await set(home.app().bus, 10);
    await home.restart(0, () =>
      home.save((app, note) => Promise.all([listening(app, note), change(app.bus)])),
    );
    await home.advance(HOUR);
    expect(home.seen).toEqual(expected);
  });

  it('can be set again by its own handler', async () => {
    const home = await running(({ bus }, note) =>
      bus.on('timer', ({ data }) => (note(data), data === 'due' && set(bus, 2, 'again')), { name }),
    );
    await set(home.app().bus, 1);
    await home.advance(HOUR);
    expect(home.seen).toEqual(['1 due', '2 again']);
  });

  it.each([{}, { debounceMs: 10 }, { retry: { attempts: 2, delayMs: 10 } }, { timeoutMs: 10 }])(
    'is not used up by an outage, whatever else listens: %o',
    async (options) => {
      const home = await running(({ bus, api }) => {
        bus.on('*', nothing, { name: 'log' });
        bus.on('timer', () => api.callService('switch', 'turn_off'), { name, ...options });
      }, quiet);
      await set(home.app().bus, 1);
      await home.disconnect();
      await home.advance(HOUR);
      expect([home.calls, home.jobs().length]).toEqual([[], 1]);
      await home.reconnect();
      await home.advance(20);
      expect([home.calls.length > 0, home.jobs()]).toEqual([true, []]);
    },
  );

  it("fires again after a failure, while another listener's buffer keeps its event", async () => {
    let failures = 2;
    const home = await running(({ bus }, note) => {
      bus.on('timer', () => (failures-- > 0 ? fail() : note('handled')), { name: 'flaky' });
      bus.from('*').pipe(bufferCount(500)).listen(nothing, { name: 'archive' });
    }, quiet);
    await set(home.app().bus, 1);
    await home.advance(HOUR);
    expect(home.seen).toEqual(['1.05 handled']);
  });

  it('warns once while nobody listens, and fires again with the same id and time', async () => {
    const home = await running(nothing);
    const events = new Set<string>();
    home.bus.observe('timer').subscribe(({ id, time }) => events.add(`${id} ${time}`));
    await set(home.app().bus, 1);
    await home.advance(HOUR);
    await home.save(listening);
    expect([home.seen, events.size]).toEqual([['60 due'], 1]);
    expect(home.warnings()).toEqual([expect.stringContaining('no listener handled')]);
  });

  it('can be set in a shutdown, and is safe from a version that has stopped', async () => {
    const home = await running(listening);
    home.app().onShutdown = () => set(home.app().bus, 10);
    await home.restart();
    await expect(home.versions[0]!.bus.cancel(name)).rejects.toThrow('has stopped');
    await home.restart(HOUR);
    expect(home.seen).toEqual(['60 due']);
  });

  it('ends with a PermanentError', async () => {
    const refuse = () => Promise.reject(new PermanentError('never'));
    const home = await running(({ bus }) => bus.on('timer', refuse, { name }), quiet);
    await set(home.app().bus, 1);
    await home.advance(HOUR);
    expect([home.bus.stats().outcomes, home.jobs()]).toEqual([{ failed: 1 }, []]);
  });

  it.each<[unknown[], RegExp]>([
    [[5000, 'x', 0, { name }], /the date must be a valid Date/],
    [[new Date(NaN), 'x', 0, { name }], /valid Date/],
    [[new Date(0), '', 0, { name }], /topic must be/],
    [[new Date(0), 'x', 0], /name must be given/],
    [[new Date(0), 'x', new Map(), { name }], /must be JSON.*Map/],
    [[new Date(0), 'x', 'x'.repeat(70_000), { name }], /64 kB/],
  ])('refuses mistake %#', async (given, message) => {
    const home = await running(nothing);
    await expect((home.app().bus as any).publishAt(...given)).rejects.toThrow(message);
  });

  async function hostOn(store: ValueStore, code: (bus: AppBus) => unknown) {
    const clock = new VirtualClock();
    const logs: unknown[] = [];
    const bus = createBus({ scheduler: clock });
    const host = createAppHost(bus, { store, log: ({ values }) => logs.push(values[0]) });
    class Test extends App {
      override async onInitialize() {
        await code(this.bus);
      }
    }
    await host.load('test', Test);
    return { clock, logs, bus };
  }

  it('outlasts a killed process, and a store that is locked at the next start', async () => {
    const values = valuesInMemory();
    await hostOn(values, (bus) => set(bus, 1, 'first'));
    let locked = true;
    const store: ValueStore = {
      ...values,
      getValue: (...key) => (locked ? fail() : values.getValue(...key)),
    };
    const seen: unknown[] = [];
    const { clock, logs } = await hostOn(store, async (bus) => {
      bus.on('timer', ({ data }) => seen.push(data), { name });
      await expect(bus.publishAt(new Date(0), 'timer', 'second', { name: 'other' })).rejects.toThrow('no');
    });
    await advanceClock(clock, HOUR);
    locked = false;
    await advanceClock(clock, MINUTE);
    expect(seen).toEqual(['second', 'first']);
    expect(logs).toContainEqual(expect.stringContaining('timers cannot be read'));
    expect(logs).toHaveLength(3);
  });

  it('a job that runs every few seconds costs the disk nothing', async () => {
    const setValue = vi.fn(async () => {});
    const { clock } = await hostOn({ ...valuesInMemory(), setValue }, (bus) => {
      bus.runEvery(5 * SECOND, nothing, { name: 'every' });
      bus.runCron('*/5 * * * * *', nothing, { name: 'cron' });
    });
    await advanceClock(clock, 5 * MINUTE);
    expect(setValue).not.toHaveBeenCalled();
  });
});

describe('a first value', () => {
  const SMOKE = 'binary_sensor.smoke';
  const watching = (options: Partial<StateChangeOptions>, states = {}) =>
    running(({ bus }, note) => bus.onStateChange(SMOKE, note, { name, ...options }), { states });

  it.each<[Partial<StateChangeOptions>, number[]]>([
    [{ changedTo: 'on' }, []],
    [{ changedTo: 'on', immediate: true }, [0]],
    [{ changedFrom: 'off', changedTo: 'on', immediate: true }, [0]],
    [{ changedTo: 'off', immediate: true }, []],
    [{ changedTo: 'on', immediate: true, forMs: MINUTE }, [1]],
    [{ while: (state) => state === 'on' }, [0]],
    [{ while: (state) => state === 'on', immediate: true }, [0]],
  ])('that appears after the start, with %o, fires at %j', async (options, expected) => {
    const home = await watching(options);
    for (const n of [1, 2]) await home.setState(SMOKE, 'on', { n });
    await home.advance(HOUR);
    expect(home.seen).toEqual(expected);
  });

  it('is also one that returns from a dropout in which the app started', async () => {
    const home = await watching({ changedTo: 'off' }, { [SMOKE]: 'on' });
    await home.setState(SMOKE, 'unavailable');
    await home.save(({ bus }, note) =>
      bus.onStateChange(SMOKE, note, { name, changedTo: 'on', immediate: true }),
    );
    for (const state of ['on', 'unavailable', 'on']) await home.setState(SMOKE, state);
    expect(home.seen).toEqual([0]);
  });
});

describe('a hold', () => {
  const DOOR = 'binary_sensor.door';
  const hourOpen = async (options: Partial<StateChangeOptions> = {}, handler?: () => unknown) => {
    const all = { name, changedTo: 'on', forMs: HOUR, immediate: true, ...options };
    const home = await running(({ bus }, note) => bus.onStateChange(DOOR, () => (note(), handler?.()), all), {
      states: { [DOOR]: 'off', 'zone.home': 0 },
      bus: { onError() {} },
    });
    await home.setState(DOOR, 'on');
    return home;
  };
  const asWhile = { changedTo: undefined, while: (state: string) => state === 'on' };

  const onChange = { immediate: false };

  it.each([{}, asWhile, onChange, { ...onChange, ...asWhile }, { ...onChange, changedFrom: 'off' }])(
    'fires once, on time, through restarts and saves: %o',
    async (options) => {
      const home = await hourOpen(options);
      await home.advance(59 * MINUTE);
      await home.restart();
      for (const how of ['save', 'restart', 'save'] as const)
        await home.advance(2 * HOUR).then(() => home[how]());
      await home.advance(2 * HOUR);
      expect(home.seen).toEqual([60]);
    },
  );

  it('fires at the start if its time passed meanwhile, and again for the next opening', async () => {
    const home = await hourOpen();
    await home.restart(90 * MINUTE);
    await home.restart(0, () => home.setState(DOOR, 'off').then(() => home.setState(DOOR, 'on')));
    await home.advance(2 * HOUR);
    expect(home.seen).toEqual([90, 150]);
  });

  it.each<[string, string[], number[]]>([
    ['goes on if nothing happened', [], [60]],
    ['ends if its value has ended', ['off'], []],
    ['counts from the return of its value', ['off', 'on'], [80]],
    ['waits for an entity in a dropout', ['unavailable'], []],
  ])('without immediate, while the app is down, %s', async (_, states, expected) => {
    const home = await hourOpen(onChange);
    await home.advance(20 * MINUTE);
    await home.restart(10 * MINUTE, async () => {
      for (const state of states) await home.setState(DOOR, state);
    });
    await home.restart();
    await home.advance(2 * HOUR);
    await home.restart(2 * HOUR);
    expect([home.seen, home.warnings()]).toEqual([expected, []]);
  });

  it.each([
    ['on', [90]],
    ['off', []],
  ])('whose entity is missing at the start is judged when that appears as %s', async (state, expected) => {
    const home = await hourOpen({ ...onChange, changedFrom: 'off' });
    await home.restart(0, () => home.removeState(DOOR));
    await home.advance(15 * MINUTE);
    await home.restart(15 * MINUTE);
    await home.setState(DOOR, state);
    await home.advance(2 * HOUR);
    expect(home.seen).toEqual(expected);
  });

  it.each([true, false])(
    'on a moving reading keeps its time through a restart (immediate: %s)',
    async (immediate) => {
      const events: unknown[] = [];
      const home = await running(
        ({ bus }, note) =>
          bus.onStateChange('sensor.co2', ({ data }) => (note(), events.push(data.newState.state)), {
            name,
            while: (ppm) => Number(ppm) > 1000,
            forMs: HOUR,
            immediate,
          }),
        { states: { 'sensor.co2': 400 } },
      );
      for (const ppm of [1100, 1200])
        await home.setState('sensor.co2', ppm).then(() => home.advance(20 * MINUTE));
      await home.restart(MINUTE);
      await home.advance(2 * HOUR);
      expect([home.seen, events]).toEqual([[60], ['1100']]);
    },
  );

  it.each<[string, Code]>([
    [
      'waits for another value',
      ({ bus }, note) => bus.onStateChange(DOOR, note, { name, changedTo: 'off', forMs: 1 }),
    ],
    [
      'watches an attribute',
      ({ bus }, note) => bus.onAttributeChange(DOOR, 'icon', note, { name, forMs: 1 }),
    ],
    ['has no forMs', ({ bus }, note) => bus.onStateChange(DOOR, note, { name })],
    ['is gone', nothing],
  ])('is forgotten if, after the restart, its listener %s', async (_, edited) => {
    const first: Code = ({ bus }, note) => bus.onStateChange(DOOR, note, { name, forMs: HOUR });
    let code = first;
    const home = await running((...args) => code(...args), { states: { [DOOR]: 'off' } });
    await home.setState(DOOR, 'on');
    await home.restart(2 * HOUR, () => (code = edited));
    await home.restart(2 * HOUR, () => (code = first));
    await home.advance(2 * HOUR);
    expect(home.seen).toEqual([]);
  });

  it('is named in the log when a host with no store drops it', async () => {
    const bus = createBus({ scheduler: new VirtualClock() });
    const logged: unknown[] = [];
    const host = createAppHost(bus, { log: ({ values }) => logged.push(...values) });
    class Test extends App {
      override onInitialize() {
        this.bus.onStateChange(DOOR, nothing, { name: 'door', forMs: HOUR });
        this.bus.onStateChange(DOOR, nothing, { name: 'resumes', forMs: HOUR, immediate: true });
      }
    }
    await host.load('test', Test);
    const [oldState, newState] = ['off', 'on'].map((state) => ({ entityId: DOOR, state, attributes: {} }));
    await bus.publish(`hass.state_changed.${DOOR}`, { entityId: DOOR, oldState, newState });
    await bus.shutdown();
    await host.stop();
    expect(logged).toEqual([expect.stringMatching(/'door' is dropped.*database.*immediate/)]);
  });

  it('sees a change that is dated before it, as when the clock has been set back', async () => {
    const home = await hourOpen();
    await home.advance(MINUTE);
    for (const state of ['off', 'on']) await home.setState(DOOR, state);
    await home.advance(29 * MINUTE);
    const [on, off] = [{ state: 'on' }, { state: 'off' }];
    for (const [oldState, newState] of [
      [on, off],
      [off, on],
    ])
      await home.bus.publish(
        `hass.state_changed.${DOOR}`,
        { entityId: DOOR, oldState, newState },
        { time: 0 },
      );
    await home.advance(2 * HOUR);
    expect(home.seen).toEqual([90]);
  });

  it('is not repeated by a save after a dropout', async () => {
    const home = await hourOpen();
    await home.advance(2 * HOUR);
    for (const state of ['unavailable', 'on']) await home.setState(DOOR, state).then(() => home.save());
    await home.advance(2 * HOUR);
    expect(home.seen).toEqual([60]);
  });

  it.each(['save', 'restart'] as const)('that waits for a retry fires again after a %s', async (how) => {
    const home = await hourOpen({ retry: { attempts: 2, delayMs: HOUR } }, fail);
    await home.advance(61 * MINUTE);
    await home[how]();
    expect(home.seen).toEqual([60, 61]);
  });

  it.each([
    [{}, 5],
    [{}, 45],
    [{ immediate: false, changedFrom: 'off' }, 5],
    [asWhile, 5],
  ])('counts from a change that an outage hid: %o', async (options, minutes) => {
    const home = await hourOpen(options);
    await home.disconnect();
    await home.advance(30 * MINUTE);
    for (const state of ['off', 'on']) await home.setState(DOOR, state);
    await home.advance(minutes * MINUTE);
    await home.reconnect();
    await home.advance(2 * HOUR);
    expect(home.seen).toEqual([90]);
  });

  it('that began in an outage counts from then', async () => {
    const home = await hourOpen({ changedTo: 'off', immediate: false });
    await home.disconnect();
    await home.setState(DOOR, 'off');
    await home.advance(20 * MINUTE);
    await home.reconnect();
    await home.advance(2 * HOUR);
    expect(home.seen).toEqual([60]);
  });

  it('goes on through a restart of the server, which dates every state anew', async () => {
    const home = await hourOpen();
    await home.disconnect();
    await home.advance(59 * MINUTE);
    await home.reconnect({ restarted: true });
    await home.advance(2 * HOUR);
    expect(home.seen).toEqual([60]);
  });
});

it('warns of a value that onShutdown stores too late for the next version', async () => {
  const home = createTestHome();
  class Test extends App {
    override async onInitialize() {
      await this.api.store.get('count');
    }
    override async onShutdown() {
      await this.api.store.set('count', 1);
      await this.api.store.set('other', 1);
    }
  }
  await home.load(Test);
  await home.unload(Test);
  await home.load(Test);
  expect(home.logs).toEqual([]);
  await home.load(Test);
  expect(home.logs).toMatchObject([{ level: 'warn', values: [expect.stringContaining("changed 'count'")] }]);
});

it('the change methods take a list of entities, and fire once for patterns that overlap', async () => {
  const entities = ['light.a', 'light.*', 'fan.b'];
  const home = await running(
    ({ bus }, note) => {
      bus.onStateChange(entities, ({ data }) => note(data.entityId), { name, immediate: true });
      bus.onAttributeChange(entities, 'n', () => note('attribute'), { name: 'attribute' });
      bus.states(entities).listen(() => note('flow'), { name: 'flow' });
      expect(() => bus.onStateChange([], nothing, { name: 'none' })).toThrow('is empty');
    },
    { states: { 'light.a': 'off', 'fan.b': 'off', 'fan.c': 'off' } },
  );
  for (const id of ['light.a', 'fan.c']) await home.setState(id, 'on', { n: 1 });
  expect(home.seen).toEqual(['0 light.a', '0 fan.b', '0 light.a', '0 attribute', '0 flow']);
});

it('api.subscribe begins again after an outage, and ends with its version', async () => {
  const home = await running(nothing);
  const events = new Subject<string>();
  const mock = vi.fn(() => events);
  home.mockCommand('render_template', mock);
  const subscribe = () => home.versions[0]!.api.subscribe({ type: 'render_template' });
  subscribe().subscribe({ next: home.note, complete: () => home.note('end') });
  await home.disconnect();
  events.next('missed');
  await home.reconnect();
  events.next('heard');
  await home.save();
  subscribe().subscribe({ complete: () => home.note('ended') });
  expect([home.seen, mock.mock.calls.length, events.observed]).toEqual([
    ['0 heard', '0 end', '0 ended'],
    2,
    false,
  ]);
  await expect(home.app().api.send({ type: 'subscribe_trigger' })).rejects.toThrow('Use subscribe');
});

it("RxJS's own timers follow the test home's clock", async () => {
  const home = await running(({ bus }, note) => {
    timer(MINUTE).subscribe(() => note('timer'));
    bus
      .from('hass.event.x')
      .pipe(debounceTime(2 * MINUTE))
      .listen(() => note('flow'), { name });
  });
  await home.fireEvent('x');
  await home.advance(HOUR);
  expect(home.seen).toEqual(['1 timer', '2 flow']);
});
