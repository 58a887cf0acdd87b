import {
  auditTime,
  concatMap,
  debounce as debounceBy,
  debounceTime,
  distinctUntilChanged,
  exhaustMap,
  filter,
  groupBy,
  map,
  mergeMap,
  startWith,
  switchMap,
  take,
  timer,
  withLatestFrom,
} from 'rxjs';
import { describe, expect, it, vi } from 'vitest';
import { latch, range } from '../../../test/support/core.js';
import { group, MINUTE } from '../../../test/transports/group.js';
import { jobsOf } from '../../bus/listening/delivery.js';
import { PermanentError } from '../../engine/errors.js';
import { batch, debounce } from '../../operators/index.js';

vi.mock('../../bus/listening/delivery.js', async (original) => {
  const module = await original<{ jobsOf: typeof jobsOf }>();
  return { ...module, jobsOf: vi.fn(module.jobsOf) };
});

/** One process, whose flow takes the data of the topic `a`. The handler fails the first time that it gets a `bad` value. */
async function flow(operatorsOn: (clock: any) => any[], isBad = (_value: any) => false) {
  const { member, advance, clock } = group();
  const started = member();
  const [handled, failed] = [[] as any[], new Set()];
  [map(({ data }) => data), ...operatorsOn(clock)]
    .reduce((piped, operator) => piped.pipe(operator), started.bus.from('a'))
    .listen((value) => {
      if (isBad(value) && !failed.has(value)) throw new Error(`declined ${failed.add(value).size}`);
      handled.push(value);
    });
  await started.bus.start();
  return { ...started, advance, handled };
}

it('5,000 events of a second each pass a stock concatMap, and none is acknowledged before it is done', async () => {
  let [done, early, mostOut] = [0, 0, 0];
  const { bus, transport, advance, handled, warnings } = await flow((clock) => [
    concatMap(async (n) => {
      await new Promise((resolve) => clock.schedule(resolve, 1000));
      const { acknowledged, unacknowledged } = transport.stats();
      if (acknowledged > done++) early++;
      mostOut = Math.max(mostOut, unacknowledged);
      return n;
    }),
  ]);
  await Promise.all(range(5000).map((n) => bus.publish('a', n)));
  await advance(999);
  expect([transport.stats().acknowledged, (await transport.depth()).waiting]).toEqual([0, 4900]);
  await advance(5000 * 1000);
  expect([early, mostOut, transport.stats().acknowledged, warnings]).toEqual([0, 100, 5000, []]);
  expect(handled).toEqual(range(5000));
});

it.each([[[]], [[{ data: 1 }]]])(
  'a malformed order is the one dead letter of a join, whose side input starts with %j',
  async (placeholders) => {
    const { member, advance } = group();
    const { bus, transport, publish } = member();
    const billed: number[] = [];
    bus
      .from('order')
      .pipe(
        withLatestFrom(bus.observe('rate').pipe(startWith(...placeholders))),
        map(([order, rate]) => order.data.total.cents * rate.data),
      )
      .listen((cents) => billed.push(cents));
    await bus.start();
    await publish('rate', 2);
    await publish('order', {});
    for (const cents of range(100)) await publish('order', { total: { cents } });
    expect([billed, transport.stats().acknowledged]).toEqual([range(100).map((cents) => 2 * cents), 101]);
    await advance(60 * MINUTE);
    expect(await transport.deadLetters.list()).toMatchObject([{ event: { data: {} }, attempts: 20 }]);
  },
);

it('a batch that fails for good after its listener was replaced makes one dead letter', async () => {
  const { member, advance } = group();
  const { bus, transport, publish } = member();
  const { opened, open } = latch();
  const saved: number[] = [];
  async function save(events) {
    await opened;
    if (events.some(({ data }) => data === 1)) throw new PermanentError('hopeless');
    saved.push(...events.map(({ data }) => data));
  }
  const listen = () =>
    bus
      .from('a')
      .pipe(batch({ size: 3, maxWaitMs: 10 }))
      .listen(save);
  const old = listen();
  await bus.start();
  for (const n of range(3)) await publish('a', n);
  old.unsubscribe();
  listen();
  open();
  await advance(MINUTE);
  expect([saved, await transport.deadLetters.count()]).toEqual([[0, 2], 1]);
});

it('the last batch of a pipe that has ended is tried again whole', async () => {
  const { member, advance, clock } = group();
  const { bus, transport, publish } = member();
  const sizes: number[] = [];
  bus
    .from('a')
    .pipe(batch({ size: 3, maxWaitMs: 10 }), take(1))
    .listen(({ length }) => (clock.now() < 5000 ? Promise.reject(new Error('away')) : sizes.push(length)));
  await bus.start();
  for (const n of range(3)) await publish('a', n);
  await advance(60 * MINUTE);
  expect([sizes, await transport.deadLetters.count()]).toEqual([[3], 0]);
});

describe.each([
  ['at once', map((rows) => rows), {}],
  ['after work', concatMap(async (rows) => rows), {}],
  ['one by one', map((rows) => rows), { debounceMs: 5 }],
])('the items of a failed batch that are dropped %s', (_, before, options) => {
  async function lettersAfter(values, ...after) {
    const { member, advance } = group();
    const { bus, transport, publish } = member();
    bus
      .from('a')
      .pipe(
        map(({ data }) => data),
        batch({ size: values.length, maxWaitMs: 10 }),
        before,
        ...after,
      )
      .listen(() => Promise.reject(new PermanentError('hopeless')), options);
    await bus.start();
    for (const value of values) await publish('a', value);
    await advance(MINUTE);
    expect(await transport.depth()).toMatchObject({ waiting: 0, unacknowledged: 0, retrying: 0 });
    return (await transport.deadLetters.list()).map(({ error }) => error);
  }

  it('are dead letters if none comes through', async () => {
    const latest = map((rows) => rows.at(-1));
    const swallowed = expect.stringContaining('swallowed every item');
    expect(await lettersAfter([7, 7], latest, distinctUntilChanged())).toEqual([swallowed, swallowed]);
  });

  it('are done if another comes through', async () => {
    const hasOne = filter((rows) => rows.includes(1));
    expect(await lettersAfter([0, 1, 2], hasOne)).toEqual([expect.stringContaining('hopeless')]);
  });
});

describe('a retry', () => {
  const later = (clock) => (value) => timer(5, clock).pipe(map(() => value));

  it.each([
    ['switchMap', (clock) => switchMap(later(clock)), [2]],
    ['debounceTime', (clock) => debounceTime(5, clock), [2]],
    ['debounce', (clock) => debounceBy(() => timer(5, clock)), [2]],
    ['auditTime', (clock) => auditTime(5, clock), [2]],
    ['concatMap', (clock) => concatMap(later(clock)), [2, 1]],
    ['mergeMap', (clock) => mergeMap(later(clock)), [2, 1]],
    ['exhaustMap', (clock) => exhaustMap(later(clock)), [2, 1]],
  ])(
    'after %s gives way to a newer event only if the latest is all that counts',
    async (_, make, expected) => {
      const { transport, publish, advance, handled } = await flow(
        (clock) => [make(clock)],
        (n) => n === 1,
      );
      await publish('a', 1);
      await advance(10);
      await publish('a', 2);
      await advance(MINUTE);
      expect([handled, transport.stats().acknowledged]).toEqual([expected, 2]);
    },
  );

  it('of the work of a switchMap does not cancel that of a newer event', async () => {
    let failures = 0;
    const { transport, publish, advance, handled } = await flow((clock) => [
      switchMap((n) =>
        n === 1 && failures++ === 0
          ? Promise.reject(new Error('declined'))
          : timer(2000, clock).pipe(map(() => n)),
      ),
    ]);
    await publish('a', 1);
    await publish('a', 2);
    await advance(MINUTE);
    expect([handled, transport.stats().acknowledged]).toEqual([[2], 2]);
  });

  it("of one part of an event does not give way to a newer event of another part's group", async () => {
    const { publish, advance, handled } = await flow(
      (clock) => [
        mergeMap((keys: string[]) => keys),
        groupBy((key) => key),
        mergeMap((keys: any) => keys.pipe(debounceTime(5, clock))),
      ],
      (key) => key === 'x',
    );
    await publish('a', ['x', 'y']);
    await advance(10);
    await publish('a', ['y']);
    await advance(MINUTE);
    expect(handled).toEqual(['y', 'y', 'x']);
  });
});

describe('an event that is split into a keyed debounce', () => {
  async function looksAtValues(size: number, isBad: () => boolean, events: number) {
    const { transport, publish, advance } = await flow(
      () => [mergeMap((length: number) => range(length)), debounce(5, { key: (n) => n })],
      isBad,
    );
    vi.mocked(jobsOf).mockClear();
    for (let left = events; left > 0; left--) {
      await publish('a', size);
      await advance(10);
    }
    expect(transport.stats().pausing).toBeLessThanOrEqual(size);
    await advance(1000);
    expect(transport.stats().acknowledged).toBe(events);
    return vi.mocked(jobsOf).mock.results.reduce((sum, { value }) => sum + value.length, 0);
  }

  it.each([
    ['is handled', () => false, 1],
    ['fails', () => true, 1],
    ['fails and is overtaken', () => true, 2],
  ])('is not searched once for each value that %s', async (_, isBad, events) => {
    expect(await looksAtValues(300, isBad, events)).toBeLessThanOrEqual(10 * 300);
  });
});
