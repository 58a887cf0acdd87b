import { concatMap, distinct, map, scan } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { latch, never, rig } from '../../../test/support/core.js';
import { group, MINUTE } from '../../../test/transports/group.js';
import { exchangeOf } from '../../adapters/memory/broker.js';
import { connect } from '../../adapters/memory/connection.js';
import { faultsOf } from '../faults.js';
import { internalsOf } from '../../bus/internals.js';
import { feedBus } from '../feed-bus.js';
import { settingsFrom } from '../options.js';

const byKey = { name: 'ledger', mode: 'queued', key: ({ key }) => key } as const;
const range = (length: number) => Array.from({ length }, (_, n) => n);
const fail = () => Promise.reject(new Error('the database is away'));

describe('with all defaults', () => {
  it('an outage of a minute loses nothing, keeps order, and is reported', async () => {
    const { member, advance, clock } = group();
    const { bus, transport, warnings } = member();
    const applied: number[] = [];
    bus.on('a', ({ data }) => (clock.now() < MINUTE ? fail() : applied.push(data)), byKey);
    await bus.start();
    for (const n of range(200)) await bus.publish('a', n, { key: `k${n % 4}` });
    await advance(29_000);
    expect(warnings).toEqual([]);
    await advance(2 * MINUTE);
    for (const key of range(4))
      expect(applied.filter((n) => n % 4 === key)).toEqual(range(50).map((n) => 4 * n + key));
    expect([warnings, await transport.deadLetters.count(), clock.timerCount]).toEqual([
      ['line-blocked'],
      0,
      0,
    ]);
  });

  it('an event is given up after 20 tries, in most of an hour', async () => {
    const { member, advance } = group();
    const { bus, transport, publish } = member();
    bus.on('a', fail);
    await bus.start();
    await publish('a', 1);
    await advance(2000);
    expect(await transport.depth()).toMatchObject({ waiting: 0, unacknowledged: 0, retrying: 1 });
    await advance(60 * MINUTE);
    expect(await transport.deadLetters.list()).toMatchObject([{ attempts: 20, time: 3_211_500 }]);
  });
});

it('a message that kills its process ends after 5 runs alone, whatever maxDeliveries allows', async () => {
  const { member, advance } = group();
  await member().publish('a', 1);
  let deaths = 0;
  for (let life = 0; life < 10; life++) {
    const { bus, transport } = member();
    bus.on('a', () => (deaths++, faultsOf(transport).crash()));
    await bus.start();
    await advance(1);
  }
  // The first two deliveries are not suspect.
  expect([deaths, await member().transport.deadLetters.count()]).toEqual([7, 1]);
});

it("a long window of one listener does not pile up a key's finished messages", async () => {
  const { member, advance } = group();
  const { bus, transport } = member({ prefetch: 5 });
  const applied: number[] = [];
  let flushed = 0;
  bus.on('*', ({ data }) => applied.push(data), byKey);
  bus.on('first', () => flushed++, { debounceMs: 60 * MINUTE });
  await bus.start();
  for (const n of range(100)) await bus.publish(n === 0 ? 'first' : 'later', n, { key: 'k' });
  await advance(1);
  expect([applied, transport.stats().unacknowledged]).toEqual([range(100), 1]);
  await advance(60 * MINUTE);
  expect([flushed, transport.stats().unacknowledged]).toEqual([1, 0]);
});

it('a listener that has caught up with its lane is copied to no more', async () => {
  const { member, advance } = group();
  const { bus, transport, publish } = member({ prefetch: 2 });
  const { opened, open } = latch();
  const got: number[] = [];
  bus.on('a', ({ data }) => got.push(data) && opened, { name: 'slow' });
  bus.on('b', () => {}, { name: 'idle' });
  await bus.start();
  for (const n of range(10)) await publish('a', n);
  open();
  await advance(1);
  for (const n of range(10)) await publish('a', 10 + n);
  expect([got, transport.stats().postponed]).toEqual([range(20), 8]);
});

it('what is set aside rests until the known listeners change', async () => {
  const { member, advance, clock } = group();
  const { bus, transport, publish } = member({ topics: ['order.*'] });
  const got: number[] = [];
  bus.on('other', () => {});
  await bus.start();
  await publish('order.placed', 1);
  await publish('order.paid', 2);
  const { received } = transport.stats();
  await advance(60 * MINUTE);
  expect([transport.stats().received, clock.timerCount]).toEqual([received, 0]);
  bus.on('order.paid', ({ data }) => got.push(data));
  await advance(1000);
  expect([got, (await transport.depth()).retrying]).toEqual([[2], 1]);
});

it('a retry that an earlier release stored goes to its listener alone, with its count', async () => {
  const { member, advance, broker } = group();
  const body = new TextEncoder().encode('{"specversion":"1.0","id":"1","source":"s","type":"a"}');
  const note = '{"version":1,"listener":{"name":"job","index":1},"failures":2,"setAside":3}';
  exchangeOf(broker).join('default').queue.add({ body, note }, undefined, 0);
  const { bus, transport } = member({ maxDeliveries: 4 });
  const runs = [0, 0];
  for (const index of [0, 1]) bus.on('a', () => ++runs[index] && fail(), { name: 'job' });
  await bus.start();
  await advance(MINUTE);
  expect([runs, await transport.deadLetters.list()]).toMatchObject([[0, 2], [{ attempts: 4 }]]);
});

it('a handler that fails after its listener was replaced is tried again by the new one', async () => {
  const { member, advance } = group();
  const { bus, publish } = member();
  const { opened, open } = latch();
  const old = bus.on('a', () => opened.then(fail), { name: 'job' });
  await bus.start();
  await publish('a', 1);
  old.unsubscribe();
  const got: number[] = [];
  bus.on('a', ({ data }) => got.push(data), { name: 'job' });
  open();
  await advance(1000);
  expect(got).toEqual([1]);
});

describe('after a lost connection', () => {
  it("a flow's retry keeps its value and its count", async () => {
    const { member, advance } = group();
    const { bus, transport, publish } = member({ maxDeliveries: 3 });
    const sums: number[] = [];
    bus
      .from('a')
      .pipe(scan((sum, { data }) => sum + data, 0))
      .listen((sum) => sums.push(sum) && fail());
    await bus.start();
    await publish('a', 10);
    faultsOf(transport).disconnect();
    await advance(MINUTE);
    expect([sums, await transport.deadLetters.count(), transport.stats().unacknowledged]).toEqual([
      [10, 10, 10],
      1,
      0,
    ]);
  });

  it('a queued flow starts nothing of a key that another process has taken, and then lets it go', async () => {
    const { member, advance } = group();
    const [first, second] = [member(), member()];
    const { opened, open } = latch();
    const runs: string[] = [];
    const listen = ({ bus }, name: string, work: () => unknown) =>
      bus
        .from('a')
        .pipe(
          map(({ data }) => data),
          distinct(),
        )
        .listen((n) => runs.push(name + n) && work(), { name: 'ledger', mode: 'queued' });
    listen(first, 'first', () => opened);
    await first.bus.start();
    for (const n of range(3)) await first.publish('a', n, 'k');
    listen(second, 'second', () => {});
    await second.bus.start();
    faultsOf(first.transport).disconnect();
    open();
    await advance(MINUTE);
    expect([runs, first.bus.stats().backlog]).toEqual([['first0', 'second0', 'second1', 'second2'], 0]);
  });

  it("a queued flow's event that waited for a slot does not take it until its message is back", async () => {
    const { member, advance } = group();
    const { bus, transport, publish } = member({}, { maxConcurrentDispatches: 1 });
    const { opened, open } = latch();
    let runs = 0;
    bus.on('other', () => opened);
    bus
      .from('a')
      .pipe(distinct())
      .listen(() => runs++, byKey);
    await bus.start();
    await publish('other', 0);
    await publish('a', 1, 'k');
    faultsOf(transport).disconnect();
    open();
    await advance(1);
    expect(runs).toBe(0);
    await advance(1000);
    expect([runs, transport.stats().unacknowledged]).toEqual([1, 0]);
  });

  it('a queued handler is aborted, since its key may be with another process', async () => {
    const { member } = group();
    const { bus, transport, publish } = member();
    const signals: AbortSignal[] = [];
    bus.on('a', (_event, { signal }) => signals.push(signal) && never(), byKey);
    await bus.start();
    await publish('a', 1, 'k');
    faultsOf(transport).disconnect();
    expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
  });
});

it('a feeder that stops while its bus lives on lets a flow finish the events that it has seen', async () => {
  const { member, broker } = group();
  const { bus, advance, log } = rig();
  const { opened, open } = latch();
  bus
    .from('a')
    .pipe(distinct(({ id }) => id))
    .listen(({ data }) => log.push(data) && opened, { concurrency: 1 });
  const adapter = { name: 'memory', connect: async (context) => connect(exchangeOf(broker), context) };
  const feeder = feedBus(bus, adapter, settingsFrom('test', { group: 'default' }, {}));
  for (const n of range(5)) await member().publish('a', n);
  const stopped = feeder.stop();
  open();
  await stopped;
  await advance(1);
  expect([log, feeder.stats().acknowledged]).toEqual([range(5), 5]);
});

it("many listeners' retries do not fill the backlog that a healthy listener needs", async () => {
  const { member } = group();
  const { bus, publish } = member({}, { maxBacklog: 40 });
  let handled = 0;
  for (const n of range(5)) bus.on('a', fail, { name: `broken ${n}` });
  bus.on('a', () => handled++, { name: 'healthy' });
  await bus.start();
  for (const n of range(50)) await publish('a', n);
  expect([handled, bus.stats().backlog]).toEqual([50, 20]);
});

it('a listener that is replaced gets what its line still held before any newer event', async () => {
  const { member, advance } = group();
  const { bus, publish } = member();
  const got: number[] = [];
  const old = bus.on('a', never, { name: 'job', mode: 'queued' });
  await bus.start();
  for (const n of range(3)) await publish('a', n);
  void bus.publish('a', 3);
  old.unsubscribe();
  bus.on('a', ({ data }) => got.push(data), { name: 'job', mode: 'queued' });
  await advance(1000);
  expect(got).toEqual([1, 2, 3]);
});

it.each(['before', 'after'])(
  "a shutdown ends when the connection is lost %s it begins, and a flow's work is running",
  async (when) => {
    const { member, advance } = group();
    const { bus, transport, publish } = member();
    const { opened, open } = latch();
    let runs = 0;
    bus
      .from('a')
      .pipe(concatMap(() => opened))
      .listen(() => runs++);
    await bus.start();
    await publish('a', 1);
    if (when === 'before') faultsOf(transport).disconnect();
    let result: unknown;
    void bus.shutdown({ timeoutMs: null }).then((ended) => (result = ended));
    if (when === 'after') faultsOf(transport).disconnect();
    open();
    await advance(1000);
    expect([result, runs, (await transport.depth()).waiting]).toMatchObject([{ drained: true }, 0, 1]);
  },
);

it.each([
  ['has added one', ['a', 'a'], ['a', 'a', 'a']],
  ['has swapped two', ['a', 'b'], ['b', 'a']],
])('copies for namesakes do not multiply beside a version that %s', async (_change, before, after) => {
  const { member, advance, clock } = group();
  const handled = new Set<number>();
  let runs = 0;
  async function start(topics: string[], isLatest: boolean) {
    const started = member({ prefetch: 1 });
    for (const [index, topic] of topics.entries()) {
      const job = async ({ data }) => {
        runs++;
        await new Promise((resolve) => clock.schedule(resolve, 1 + index));
        if (isLatest && index === topics.lastIndexOf('a')) handled.add(data);
      };
      started.bus.on(topic, job);
    }
    await started.bus.start();
    return started;
  }
  const [old] = [await start(before, false), await start(after, true)];
  for (const n of range(10)) await old.publish('a', n);
  await advance(1000);
  const settled = runs;
  await advance(1000);
  expect([handled.size, runs, await old.transport.depth()]).toMatchObject([10, settled, { waiting: 0 }]);
});

it.each([
  [1, { waiting: 0, deadLetters: 1 }],
  [20, { waiting: 1, deadLetters: 0 }],
])(
  'a failure during a shutdown is stored once, and the drain waits for it (%i tries)',
  async (tries, depth) => {
    const { member, advance } = group();
    const { bus, transport, publish } = member({ maxDeliveries: tries });
    const { opened, open } = latch();
    bus.on('a', () => opened.then(fail));
    await bus.start();
    await publish('a', 1);
    const shutdown = bus.shutdown();
    open();
    await advance(1);
    expect([await shutdown, await transport.depth()]).toMatchObject([{ drained: true }, depth]);
  },
);

it('a dead letter that no connection can take leaves no timer after a shutdown', async () => {
  const { member, advance, clock } = group();
  const { bus, transport, publish } = member({ maxDeliveries: 1 });
  const { opened, open } = latch();
  const subscription = bus.on('a', () => opened.then(fail));
  await bus.start();
  await publish('a', 1);
  subscription.unsubscribe();
  faultsOf(transport).crash();
  open();
  await advance(1000);
  await bus.shutdown();
  await advance(MINUTE);
  expect([clock.timerCount, (await member().transport.depth()).waiting]).toEqual([0, 1]);
});

it.each([
  ['at once', map((n) => n)],
  ['after work', concatMap(async (n) => n)],
])('an event that was given back, and comes to distinct again %s, is a dead letter', async (_, before) => {
  const { member, advance } = group();
  const { bus, transport, publish } = member();
  const listener = bus
    .from('a')
    .pipe(
      map(({ data }) => data),
      before,
      distinct(),
    )
    .listen(() => {}, { debounceMs: 1000 });
  await bus.start();
  await publish('a', 1);
  internalsOf(bus).cancelWaiting(listener);
  await advance(MINUTE);
  expect(JSON.stringify(await transport.deadLetters.list())).toContain('swallowed it');
});
