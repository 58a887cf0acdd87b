import { describe, expect, it } from 'vitest';
import { createTestHome, type TestHomeOptions } from '../../testing/home/index.js';
import { App, type AppBus, type StateChangeEvent, type StateChangeOptions } from '../index.js';

const A = 'light.a';
const B = 'light.b';

async function homeWith(
  register: (bus: AppBus, note: (event: StateChangeEvent) => void) => unknown,
  options: TestHomeOptions = {},
) {
  const home = createTestHome({ states: { [A]: 'off', [B]: 'off' }, ...options });
  const seen: string[] = [];
  const note = ({ data }: StateChangeEvent) =>
    void seen.push(`${data.entityId.slice(-1)} ${data.oldState?.state}>${data.newState?.state}`);
  class Test extends App {
    override onInitialize() {
      register(this.bus, note);
    }
  }
  await home.load(Test);
  return { ...home, seen, reload: () => home.load(Test), stats: () => home.bus.stats().listeners[0]! };
}

const watching = (options: Partial<StateChangeOptions>, homeOptions?: TestHomeOptions) =>
  homeWith((bus, note) => bus.onStateChange('light.*', note, { name: 'test', ...options }), homeOptions);

describe('onStateChange', () => {
  it.each<[string, Partial<StateChangeOptions>, string]>([
    ['off on off', {}, 'off>on on>off'],
    ['on unavailable on', {}, ''],
    ['on unavailable unknown on', {}, ''],
    ['off unavailable on', { changedFrom: 'off', changedTo: 'on' }, 'off>on'],
    ['off - on', {}, 'off>on'],
    ['- on', {}, ''],
    ['unavailable on', {}, 'unavailable>on'],
    ['- unknown unavailable on', { changedTo: 'on' }, 'unavailable>on'],
    ['unknown on', { changedFrom: () => true }, ''],
    ['unknown on', { changedFrom: 'unknown', everyTransition: true }, 'unknown>on'],
    [
      '- on unavailable on -',
      { everyTransition: true },
      'undefined>on on>unavailable unavailable>on on>undefined',
    ],
    ['a b c a', { changedTo: ['a', 'c'] }, 'b>c c>a'],
    ['5 20 30 5', { changedFrom: (n) => Number(n) < 10, changedTo: (n) => Number(n) > 10 }, '5>20'],
  ])('%s with %o fires %j', async (script, options, expected) => {
    const [first, ...rest] = script.split(' ');
    const home = await watching(options, { states: first === '-' ? {} : { [A]: first! } });
    for (const state of rest) await (state === '-' ? home.removeState(A) : home.setState(A, state));
    expect(home.seen.map((each) => each.slice(2)).join(' ')).toBe(expected);
    expect(home.stats().received).toBe(home.seen.length);
  });

  it.each([false, true])(
    'ignores an attribute-only update (everyTransition: %s)',
    async (everyTransition) => {
      const home = await watching({ everyTransition });
      await home.setState(A, 'off', { brightness: 1 });
      expect(home.stats().received).toBe(0);
    },
  );

  it('shows where, key and onError the change as the handler sees it', async () => {
    const olds: unknown[] = [];
    const look = ({ data }: StateChangeEvent) => olds.push(data.oldState?.state);
    const home = await homeWith((bus) =>
      bus.onStateChange(A, () => Promise.reject(new Error('no')), {
        name: 'test',
        where: look,
        key: look,
        onError: (_, { event }) => look(event),
      }),
    );
    await home.setState(A, 'unavailable');
    await home.setState(A, 'on');
    expect(olds).toEqual(['off', 'off', 'off']);
  });

  it.each([{}, { forMs: 10 }, { immediate: true }])(
    'counts a predicate that throws as failed: %o',
    async (options) => {
      const changedTo = () => {
        throw new Error('bad test');
      };
      const home = await watching({ ...options, changedTo, onError() {} }, { states: { [A]: 'off' } });
      await home.setState(A, 'on');
      expect(home.stats().outcomes).toEqual({ failed: 'immediate' in options ? 2 : 1 });
    },
  );

  it('warns of a state that it would never see', async () => {
    const home = await watching({ changedTo: 'unavailable' });
    expect(home.logs).toMatchObject([
      { level: 'warn', values: [expect.stringContaining('everyTransition')] },
    ]);
  });
});

describe('mode, debounce and throttle', () => {
  it.each<[Partial<StateChangeOptions>, string]>([
    [{ mode: 'single' }, 'suppressed'],
    [{ debounceMs: 10 }, 'debounced'],
    [{ throttleMs: 10 }, 'throttled'],
  ])('%o applies to each entity, unless key says otherwise', async (options, loss) => {
    const home = await homeWith((bus) => {
      bus.onStateChange('light.*', (_, ctx) => ctx.sleep(10), { name: 'each', ...options });
      bus.onStateChange('light.*', (_, ctx) => ctx.sleep(10), { name: 'all', ...options, key: () => 0 });
      bus.on('hass.state_changed.*', (_, ctx) => ctx.sleep(10), { name: 'raw', ...(options as object) });
    });
    await home.setState(A, 'on');
    await home.setState(B, 'on');
    await home.setState(A, 'off');
    await home.advance(100);
    expect(home.bus.stats().listeners.map(({ outcomes }) => outcomes)).toEqual([
      { handled: 2, [loss]: 1 },
      { handled: 1, [loss]: 2 },
      { handled: 2, [loss]: 1 },
    ]);
  });
});

describe('forMs', () => {
  const held = (options: Partial<StateChangeOptions> = {}) =>
    watching({ changedTo: 'on', forMs: 100, ...options });

  it('times each entity, and is no delivery until it completes', async () => {
    const home = await held();
    const published: string[] = [];
    home.bus.on('*', ({ topic }) => published.push(topic));
    await home.setState(A, 'on');
    await home.advance(50);
    await home.setState(B, 'on');
    await home.advance(49);
    expect([home.stats().received, home.bus.stats().backlog]).toEqual([0, 0]);
    await home.advance(1);
    expect(home.seen).toEqual(['a off>on']);
    await home.advance(50);
    expect(home.seen).toEqual(['a off>on', 'b off>on']);
    expect(published).toHaveLength(2);
  });

  it('goes on through an attribute update and a dropout', async () => {
    const home = await held();
    await home.setState(A, 'on');
    await home.advance(50);
    await home.setState(A, 'on', { brightness: 1 });
    await home.setState(A, 'unavailable');
    await home.setState(A, 'on');
    await home.advance(50);
    expect(home.seen).toEqual(['a off>on']);
  });

  it('starts again when the state returns', async () => {
    const home = await held();
    await home.setState(A, 'on');
    await home.advance(90);
    await home.setState(A, 'off');
    await home.setState(A, 'on');
    await home.advance(99);
    expect(home.seen).toEqual([]);
    await home.advance(1);
    expect(home.seen).toHaveLength(1);
  });

  it.each<[string, (home: Awaited<ReturnType<typeof held>>) => Promise<unknown>]>([
    ['a change of state', (home) => home.setState(A, 'off')],
    ['a removal', (home) => home.removeState(A)],
    ['a shutdown', (home) => home.stop()],
  ])('is discarded by %s', async (_, interrupt) => {
    const home = await held();
    await home.setState(A, 'on');
    await interrupt(home);
    await home.advance(1000);
    expect([home.seen, home.bus.stats().outcomes]).toEqual([[], {}]);
  });

  it('is discarded by a change that a full bus has not taken yet', async () => {
    const home = await watching({ changedTo: 'on', forMs: 100 }, { bus: { maxBacklog: 1, onWarning() {} } });
    await home.setState(A, 'on');
    home.bus.on('work', (_, ctx) => ctx.sleep(500));
    void home.bus.publish('work', 0);
    await home.setState(A, 'off');
    await home.advance(1000);
    expect(home.seen).toEqual([]);
  });

  it('goes on through a reload, and immediate does not start it again', async () => {
    for (const immediate of [false, true]) {
      const home = await held({ immediate });
      await home.setState(A, 'on');
      await home.advance(60);
      await home.reload();
      await home.reload();
      await home.advance(39);
      expect(home.seen).toEqual([]);
      await home.advance(1);
      expect(home.seen).toEqual(['a off>on']);
      await home.advance(1000);
      expect(home.seen).toHaveLength(1);
    }
  });

  it.each<[Partial<StateChangeOptions> & { pattern?: string }, number[]]>([
    [{ forMs: 500 }, [500]],
    [{ forMs: 10 }, [60]],
    [{ changedTo: 'off' }, []],
    [{ pattern: B }, []],
    [{ name: 'renamed' }, []],
  ])('is judged by the new version after an edit to %o', async (edit, expected) => {
    const times: number[] = [];
    let edited: typeof edit = {};
    const home = await homeWith(
      (bus) => {
        const { pattern = A, ...options } = { name: 'test', changedTo: 'on', forMs: 100, ...edited };
        bus.onStateChange(pattern, ({ time }) => times.push(time), options);
      },
      { start: new Date(0) },
    );
    await home.setState(A, 'on');
    await home.advance(60);
    edited = edit;
    await home.reload();
    await home.advance(1000);
    expect(times).toEqual(expected);
  });

  it.each([
    ['off', []],
    ['on', ['a off>on']],
  ])('that comes due in an outage is judged after it, on finding %s', async (state, expected) => {
    const home = await held();
    await home.setState(A, 'on');
    await home.disconnect();
    await home.setState(A, state);
    await home.advance(3_600_000);
    await home.reload();
    await home.advance(1000);
    expect(home.seen).toEqual([]);
    await home.reconnect();
    expect(home.seen).toEqual(expected);
  });

  it('advises `while`, once, when a moving number keeps breaking it', async () => {
    const home = await held({ changedTo: (n) => Number(n) > 10 });
    for (const n of [11, 5]) await home.setState(A, n);
    expect(home.logs).toEqual([]);
    for (const n of [11, 12, 13]) await home.setState(A, n);
    expect(home.logs).toMatchObject([{ level: 'warn', values: [expect.stringContaining('`while`')] }]);
  });

  it('meets backpressure when it completes, not when it begins', async () => {
    const options = { changedTo: 'on', forMs: 100, backpressure: 'drop_newest' } as const;
    const home = await watching(options, { bus: { maxConcurrentDispatches: 1 } });
    home.bus.on('work', (_, ctx) => ctx.sleep(120));
    void home.bus.publish('work', 0);
    await home.setState(A, 'on');
    await home.advance(50);
    await home.setState(B, 'on');
    await home.advance(1000);
    expect([home.seen, home.stats().outcomes]).toEqual([
      ['b off>on'],
      { backpressureDropped: 1, handled: 1 },
    ]);
  });
});

describe('while', () => {
  const high = (n: string) => Number(n) > 10;

  // A state lasts 10 ms.
  it.each<[string, Partial<StateChangeOptions>, string]>([
    ['5 11 12 5 13', {}, '5>11 5>13'],
    ['5 11 12 13 14 15 16 17 18', { forMs: 25 }, '5>11'],
    ['5 11 12 5 11 12 5', { forMs: 25 }, ''],
    ['5 11 unavailable 12 13', { forMs: 25 }, '5>11'],
    ['5 11 unavailable 12 13', { forMs: 25, everyTransition: true }, ''],
    ['11 12 13 14 15', { forMs: 25 }, ''],
    ['11 12 13 14 15', { forMs: 25, immediate: true }, 'undefined>11'],
    ['11 12 5 14 15', { forMs: 25, immediate: true }, ''],
    ['11 unavailable 12', {}, ''],
    ['unavailable 11 12 13', { forMs: 25 }, 'unavailable>11'],
  ])('%s with %o fires %j', async (script, options, expected) => {
    const [first, ...rest] = script.split(' ');
    const home = await watching({ while: high, ...options }, { states: { [A]: first! } });
    for (const state of rest) {
      await home.setState(A, state);
      await home.advance(10);
    }
    expect(home.seen.map((each) => each.slice(2)).join(' ')).toBe(expected);
  });

  it('may test an attribute', async () => {
    const home = await homeWith((bus, note) => {
      bus.onStateChange(A, note, { name: 'state', while: (_, { attributes }) => Number(attributes.n) > 10 });
      bus.onAttributeChange(A, 'n', note, { name: 'attribute', while: (n) => Number(n) > 10, forMs: 10 });
    });
    for (const n of [5, 11, 12]) await home.setState(A, 'off', { n });
    await home.advance(10);
    expect(home.seen).toHaveLength(2);
  });

  it('excludes changedTo', async () => {
    await expect(watching({ while: high, changedTo: '11' })).rejects.toThrow('while stands in place');
  });
});

describe.each(['event.garage', 'button.garage', 'input_button.garage', 'scene.garage'])('%s', (id) => {
  const states: Record<string, string> = {
    older: '2024-12-01T08:00:00.000+00:00',
    old: '2024-12-25T08:00:00.000+00:00',
    now: '2025-01-01T00:00:00.000+00:00',
  };
  const pressing = (first: string) =>
    homeWith(
      (bus, note) => {
        bus.onStateChange(id, note, { name: 'state' });
        bus.onAttributeChange(id, 'kind', note, { name: 'attribute' });
      },
      { states: { [id]: states[first] ?? first } },
    );

  it.each([
    ['unavailable old', 0],
    ['unknown unavailable old', 0],
    ['older unavailable old', 0],
    ['old unknown older', 0],
    ['older - old', 0],
    ['unknown now', 1],
    ['old now', 1],
    ['unavailable old now', 1],
    ['old unavailable now', 1],
  ])('%s is %i presses', async (script, presses) => {
    const [first, ...rest] = script.split(' ');
    const home = await pressing(first!);
    for (const step of rest) {
      await (step === '-' ? home.removeState(id) : home.setState(id, states[step] ?? step, { kind: step }));
    }
    expect(home.seen).toHaveLength(2 * presses);
  });

  it.each([
    [2000, 1],
    [3_600_000, 0],
  ])('pressed %i ms before an outage ends fires %i times', async (ms, times) => {
    const home = await pressing('old');
    await home.disconnect();
    await home.setState(id, states.now!);
    await home.advance(ms);
    await home.reconnect();
    expect(home.seen).toHaveLength(times);
  });
});

describe('immediate', () => {
  const states = { [A]: 'on', [B]: 'off', 'light.c': 'unavailable', 'switch.d': 'on' };

  it('runs once for each matching entity with a real state, for that listener alone', async () => {
    const home = await homeWith(
      (bus, note) => {
        bus.onStateChange('light.*', note, { name: 'other' });
        bus.onStateChange('light.*', note, { name: 'now', immediate: true });
      },
      { states },
    );
    expect(home.seen).toEqual(['a undefined>on', 'b undefined>off']);
  });

  it('obeys changedTo, and starts the hold of forMs', async () => {
    const home = await watching({ immediate: true, changedTo: 'on', forMs: 10 }, { states });
    expect(home.seen).toEqual([]);
    await home.advance(10);
    expect(home.seen).toEqual(['a undefined>on']);
  });
});

describe('onAttributeChange', () => {
  async function colours(options: object, first = 'on') {
    const values: unknown[] = [];
    const home = await homeWith(
      (bus) =>
        bus.onAttributeChange(A, 'colour', ({ data }) => values.push(data.newState?.attributes.colour), {
          name: 'test',
          ...options,
        }),
      { states: { [A]: { state: first, attributes: { colour: { rgb: [1, 2], mode: 'x' } } } } },
    );
    return { ...home, values };
  }

  it('compares by value, and sees through a dropout', async () => {
    const { setState, values } = await colours({});
    await setState(A, 'off', { colour: { mode: 'x', rgb: [1, 2] }, other: 1 });
    await setState(A, 'unavailable', {});
    await setState(A, 'on', { colour: { rgb: [1, 2], mode: 'x' } });
    expect(values).toEqual([]);
    await setState(A, 'on', { colour: { rgb: [2, 1], mode: 'x' } });
    await setState(A, 'on', {});
    expect(values).toEqual([{ rgb: [2, 1], mode: 'x' }, undefined]);
  });

  it('takes changedTo, in which a list holds alternatives', async () => {
    const { setState, values } = await colours({ changedTo: [[1, 2], null] });
    for (const colour of [1, [1, 2], null]) await setState(A, 'on', { colour });
    expect(values).toEqual([[1, 2], null]);
  });

  it('follows an entity whose state has only ever been unknown', async () => {
    const { setState, values } = await colours({}, 'unknown');
    await setState(A, 'unknown', { colour: 'red' });
    expect(values).toEqual(['red']);
  });

  it('has nothing to change from in an entity that has only ever been unavailable', async () => {
    for (const [options, expected] of [
      [{}, ['red']],
      [{ changedFrom: () => true }, []],
    ] as const) {
      const { setState, values } = await colours(options, 'unavailable');
      await setState(A, 'on', { colour: 'red' });
      expect(values).toEqual(expected);
    }
  });

  it('does not repeat a change while an entity that had a real state is unknown', async () => {
    const { setState, values } = await colours({});
    for (const other of [1, 2, 3]) await setState(A, 'unknown', { other });
    expect(values).toEqual([]);
  });
});

it('onCallService matches domain.service, and keys by the entities of the call', async () => {
  const calls: unknown[] = [];
  const home = await homeWith((bus) =>
    bus.onCallService('light.turn_*', ({ data }) => calls.push(data.entityIds), {
      name: 'test',
      throttleMs: 10,
    }),
  );
  await home.fireServiceCall('light', 'turn_on', { entity_id: A });
  await home.fireServiceCall('light', 'turn_off', { entity_id: [A] });
  await home.fireServiceCall('light', 'turn_on', { entity_id: [A, B] });
  await home.fireServiceCall('switch', 'turn_on');
  expect(calls).toEqual([[A], [A, B]]);
});

describe('registration', () => {
  const nothing = () => {};

  it('gives backpressure to all four methods, and reports each name with its app', async () => {
    const home = await homeWith((bus) => {
      const options = (name: string) => ({ name, backpressure: 'drop_newest' as const });
      bus.onStateChange(A, nothing, options('state'));
      bus.onAttributeChange(A, 'x', nothing, options('attribute'));
      bus.onCallService('*', nothing, options('service'));
      bus.on('topic', nothing, options('topic'));
    });
    expect(home.bus.stats().listeners).toMatchObject(
      ['state', 'attribute', 'service', 'topic'].map((name) => ({
        name,
        app: 'Test',
        backpressure: 'drop_newest',
      })),
    );
  });

  it.each<[(bus: any) => unknown, RegExp]>([
    [(bus) => bus.onStateChange(A, nothing), /onStateChange: name must be given/],
    [(bus) => bus.on('x', nothing, {}), /on: name must be given/],
    [
      (bus) => [bus.on('x', nothing, { name: 'n' }), bus.onCallService('*', nothing, { name: 'n' })],
      /already has .* 'n'/,
    ],
    [
      (bus) => bus.onStateChange(A, nothing, { name: 'n', changed_to: 'on' }),
      /unknown option 'changed_to'.*changedTo/,
    ],
    [(bus) => bus.onStateChange(A, nothing, { name: 'n', changedTo: 21 }), /changedTo must be a string/],
    [(bus) => bus.onStateChange(A, function* () {}, { name: 'n' }), /onStateChange: .* no generator/],
    [(bus) => bus.onAttributeChange(A, 'x', async function* () {}, { name: 'n' }), /no generator/],
    [(bus) => bus.onStateChange(A, nothing, { name: 'n', forMs: -1 }), /forMs must be milliseconds/],
    [(bus) => bus.onStateChange('kitchen', nothing, { name: 'n' }), /entity pattern must be 'domain.name'/],
    [(bus) => bus.onCallService('*', nothing, { name: 'n', forMs: 1 }), /unknown option 'forMs'/],
    [(bus) => bus.on('x', nothing, { name: 'n', app: 'other' }), /app must be left out/],
    [(bus) => bus.onAttributeChange(A, nothing, { name: 'n' }), /attribute must be/],
  ])('refuses mistake %#', async (register, message) => {
    await expect(homeWith(register)).rejects.toThrow(message);
  });

  it('frees a name when its listener ends', async () => {
    let register!: () => { closed: boolean };
    const home = await homeWith((bus, note) => {
      register = () => bus.onStateChange(A, note, { name: 'next', once: true });
    });
    const first = register();
    await home.setState(A, 'on');
    expect(first.closed).toBe(true);
    register();
    await home.setState(A, 'off');
    expect(home.seen).toEqual(['a off>on', 'a on>off']);
  });
});
