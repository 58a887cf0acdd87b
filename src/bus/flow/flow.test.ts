import { batch, createSemaphore, debounce, gate, mode, throttle } from 'headgate/operators';
import {
  filter,
  groupBy,
  map,
  mergeMap,
  NEVER,
  of,
  pairwise,
  scan,
  startWith,
  Subject,
  take,
  mergeWith,
} from 'rxjs';
import { describe, expect, it } from 'vitest';
import { never, rig } from '../../../test/support/core.js';
import { BacklogFullError, HandlerTimeoutError, type BusEvent } from '../index.js';

const boom = new Error('boom');
const data = map((event: BusEvent<any>) => event.data);
const throwOn = (bad: unknown) =>
  map((value: any) => {
    if (value === bad) throw boom;
    return value;
  });

describe('a flow', () => {
  it('subscribes to nothing until it is ended, and has its own state for each ending', async () => {
    const { bus, log } = rig();
    const sums = bus.from(['a', 'a*']).pipe(
      data,
      scan((sum, n) => sum + n, 0),
    );
    expect(bus.listeners()).toEqual([]);
    sums.listen((sum) => log.push(sum));
    await bus.publish('a', 1);
    sums.listen((sum) => log.push(sum));
    await bus.publish('a', 2);
    expect(log).toEqual([1, 3, 2]);
  });

  it('gives its options the piped value, and does not count what comes to nothing', async () => {
    const { bus, log } = rig();
    bus
      .from('a')
      .pipe(data, pairwise())
      .listen((pair, { events }) => log.push([pair, events.map((event) => event.data)]), {
        where: ([a, b]) => a < b,
      });
    const receipts = [];
    for (const n of [1, 2, 0]) receipts.push((await bus.publish('a', n)).outcomes);
    expect(log).toEqual([[[1, 2], [2]]]);
    expect(receipts).toEqual([{}, { handled: 1 }, {}]);
  });

  it('publishes as a handler does, so the first receipt covers the whole epic', async () => {
    const { bus, log } = rig({ maxConcurrentDispatches: 1 });
    bus
      .from('ping')
      .pipe(map((event) => ({ topic: 'pong', data: event.data })))
      .publish();
    bus.on('pong', async (event) => log.push(await event.data));
    expect((await bus.publish('ping', 1)).outcomes).toEqual({ handled: 1 });
    expect(log).toEqual([1]);
  });

  it('shows its stages with their counts', async () => {
    const { bus } = rig();
    bus
      .from('a')
      .pipe(
        data,
        filter((n) => n > 0),
        batch({ size: 2, maxWaitMs: 9 }),
      )
      .listen(() => {});
    for (const n of [0, 1, 2]) await bus.publish('a', n);
    expect(bus.listeners()[0]!.stages).toMatchObject([
      { name: 'rxjs', in: 3, out: 2 },
      { name: 'batch', in: 2, out: 1 },
    ]);
  });

  it('ends when its pipe completes, once its deliveries have settled', async () => {
    const { bus, advance } = rig();
    const subscription = bus
      .from('a')
      .pipe(take(1))
      .listen((_, ctx) => ctx.sleep(5));
    void bus.publish('a', 1);
    expect((await bus.publish('a', 2)).outcomes).toEqual({});
    expect(subscription.closed).toBe(false);
    await advance(5);
    expect([subscription.closed, bus.stats().outcomes]).toEqual([true, { handled: 1 }]);
  });

  it('settles an event that became several values when all have, and a failure wins', async () => {
    const { bus, advance } = rig();
    bus
      .from('a')
      .pipe(mergeMap(() => [1, 5]))
      .listen(async (ms, ctx) => {
        await ctx.sleep(ms);
        if (ms === 1) throw boom;
      });
    const receipt = bus.publish('a', 0);
    await advance(4);
    expect(bus.stats().outcomes).toEqual({});
    await advance(1);
    expect((await receipt).outcomes).toEqual({ failed: 1 });
  });
});

describe('windows', () => {
  it.each([
    [[100, 101, 250], [100, 250], { handled: 2, throttled: 1 }],
    [[100], [100], { handled: 1 }],
  ])('a trailing throttle turns the prices %j into %j', async (prices, shown, outcomes) => {
    const { bus, log, advance } = rig();
    bus
      .from('price')
      .pipe(data, throttle(100, { trailing: true }))
      .listen((price) => log.push(price));
    for (const price of prices) await bus.publish('price', price);
    await advance(1000);
    expect([log, bus.stats().outcomes]).toEqual([shown, outcomes]);
  });

  it.each([
    [{}, [1075]],
    [{ maxWaitMs: 300 }, [300, 600, 900, 1075]],
  ])('under steady traffic, a debounce with %j runs at %j', async (options, times) => {
    const { bus, clock, log, advance } = rig();
    bus
      .from('a')
      .pipe(debounce(100, options))
      .listen(() => log.push(clock.now()));
    for (let n = 0; n < 40; n++) {
      await bus.publish('a', n);
      await advance(25);
    }
    await advance(1000);
    expect(log).toEqual(times);
  });

  it('count what a later stock operator drops as suppressed', async () => {
    const { bus, advance } = rig();
    bus
      .from('a')
      .pipe(
        debounce(5),
        filter(() => false),
      )
      .listen(() => {});
    for (const n of [1, 2]) expect((await bus.publish('a', n)).outcomes).toEqual({ deferred: 1 });
    await advance(5);
    expect(bus.stats().outcomes).toEqual({ debounced: 1, suppressed: 1 });
  });

  it.each(['option', 'operator'])(
    'slow a producer of 150,000 keys, and refuse none: a debounce as an %s',
    async (kind) => {
      const { bus, clock } = rig();
      const key = (event: BusEvent) => event.data;
      if (kind === 'option') bus.on('a', () => {}, { debounceMs: 10, key });
      else
        bus
          .from('a')
          .pipe(debounce(10, { key }))
          .listen(() => {});
      for (let n = 0; n < 150_000; n++) {
        let answered = false;
        const receipt = bus.publish('a', n).then(() => (answered = true));
        await Promise.resolve();
        // Time passes only while the producer is held up.
        if (!answered) clock.fireNext();
        await receipt;
      }
      await bus.shutdown();
      expect(bus.stats()).toMatchObject({ refused: 0, outcomes: { handled: 150_000 } });
    },
  );
});

describe('batch', () => {
  it.each(['maxWaitMs', 'shutdown'])('hands over the last two of seven at %s', async (end) => {
    const { bus, log, advance } = rig();
    bus
      .from('a')
      .pipe(data, batch({ size: 5, maxWaitMs: 50 }))
      .listen((values) => log.push(values));
    for (let n = 1; n <= 7; n++) await bus.publish('a', n);
    await advance(49);
    expect([log.length, bus.stats().backlog]).toEqual([1, 2]);
    await (end === 'shutdown' ? bus.shutdown() : advance(1));
    expect(log).toEqual([
      [1, 2, 3, 4, 5],
      [6, 7],
    ]);
  });

  it('gives a producer that awaits full batches, one slot at a time', async () => {
    const { bus, log } = rig();
    bus
      .from('a')
      .pipe(batch({ size: 500, maxWaitMs: 1000 }))
      .listen(async (events) => log.push([events.length, bus.stats().inFlight]), { mode: 'queued' });
    for (let n = 0; n < 10_000; n++) await bus.publish('a', n);
    expect(log).toEqual(Array.from({ length: 20 }, () => [500, 1]));
    expect(bus.stats().outcomes).toEqual({ handled: 10_000 });
  });

  it('retries a batch whole, and gives its outcome to each event', async () => {
    const { bus, log, advance } = rig();
    bus
      .from('a')
      .pipe(data, batch({ size: 2, maxWaitMs: 9 }))
      .listen((values) => Promise.reject(log.push(values)), { retry: { attempts: 2 } });
    for (const n of [1, 2]) void bus.publish('a', n);
    await advance(1);
    expect([log, bus.stats().outcomes]).toEqual([
      [
        [1, 2],
        [1, 2],
      ],
      { failed: 2 },
    ]);
  });
});

describe('an error in a pipe', () => {
  it('restarts nothing, so known groups go on', async () => {
    const { bus, log } = rig({ onError: (_, { restarted }) => log.push({ restarted }) });
    bus
      .from('a')
      .pipe(
        data,
        groupBy((n) => n % 2),
        mergeMap((group) => group.pipe(throwOn(3))),
      )
      .listen((n) => log.push(n));
    for (const n of [1, 2, 3, 4, 5]) await bus.publish('a', n);
    expect(log).toEqual([1, 2, { restarted: undefined }, 4, 5]);
  });

  it('costs a later batch none of the good events that it holds', async () => {
    const { bus, log } = rig();
    bus
      .from('a')
      .pipe(data, throwOn('bad'), batch({ size: 2, maxWaitMs: 9 }))
      .listen((values) => log.push(values));
    for (const value of [1, 'bad', 2]) await bus.publish('a', value);
    expect([log, bus.stats().outcomes]).toEqual([[[1, 2]], { failed: 1, handled: 2 }]);
  });

  it('leaves a nested operator what it holds', async () => {
    const { bus } = rig();
    const perGroup = mergeMap((group: any) => group.pipe(debounce(9)));
    bus
      .from('a')
      .pipe(data, throwOn('bad'), groupBy(String), perGroup)
      .listen(() => {});
    for (const value of [1, 2, 'bad']) await bus.publish('a', value);
    expect(bus.stats()).toMatchObject({ backlog: 2, outcomes: { failed: 1 } });
  });

  it("is a project's timeout, which is the listener's", async () => {
    const { bus, errors, advance } = rig();
    bus
      .from('a')
      .pipe(gate(createSemaphore(1), () => NEVER))
      .listen(() => {}, { timeoutMs: 5 });
    for (const n of [1, 2]) void bus.publish('a', n);
    await advance(10);
    expect(bus.stats().outcomes).toEqual({ timedOut: 2 });
    expect(errors).toEqual([expect.any(HandlerTimeoutError), expect.any(HandlerTimeoutError)]);
  });

  it('is reported once for a value that belongs to no event', () => {
    const { bus, errors } = rig();
    const failing = mode('queued', (value) => of(value).pipe(throwOn('bad')));
    bus
      .from('a')
      .pipe(
        startWith('bad'),
        mergeMap((value) => of(value).pipe(failing)),
      )
      .listen(() => {});
    expect(errors).toEqual([boom]);
  });
});

describe('a value that belongs to no event', () => {
  it('is a delivery of its own, and fails at a full backlog', () => {
    const { bus, log, errors, warnings } = rig({ maxBacklog: 2 });
    const ticks = new Subject<number>();
    bus
      .from('a')
      .pipe(mergeWith(ticks))
      .listen((_, { events }) => (log.push(events), never()));
    for (const n of [1, 2, 3]) ticks.next(n);
    expect([log, errors, warnings]).toEqual([[[], []], [expect.any(BacklogFullError)], []]);
  });
});
