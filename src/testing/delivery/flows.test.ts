import fc from 'fast-check';
import { batch, debounce, mode } from 'headgate/operators';
import { checkDelivery, createTestBus } from 'headgate/testing';
import {
  asyncScheduler,
  auditTime,
  bufferCount,
  bufferTime,
  concatMap,
  debounceTime,
  defer,
  delay,
  filter,
  firstValueFrom,
  groupBy,
  interval,
  map,
  merge,
  mergeMap,
  mergeWith,
  partition,
  retry,
  startWith,
  switchMap,
  take,
  timeout,
  timer,
} from 'rxjs';
import { describe, expect, it } from 'vitest';

const events = fc.array(fc.record({ topic: fc.constant('n'), data: fc.nat(9) }), { minLength: 1 });
const check = (setup, options = {}) => checkDelivery({ events, setup, runs: 40, seed: 1, ...options });
const dataOf = (list) => list.map(({ data }) => data);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

it('runs a flow on a test bus', async () => {
  const bus = createTestBus<{ n: number }>();
  const batches: number[][] = [];
  bus
    .from('n')
    .pipe(
      map(({ data }) => data),
      batch({ size: 5, maxWaitMs: 10 }),
    )
    .listen((values) => batches.push(values));
  for (const n of [1, 2]) await bus.publish('n', n);
  await bus.advance(10);
  expect(batches).toEqual([[1, 2]]);
  expect(bus.deliveries).toMatchObject([1, 2].map((data) => ({ data, outcome: 'handled' })));
});

describe('checkDelivery', () => {
  const totals =
    (options) =>
    (bus, { step }) => {
      let total = 0;
      bus
        .from(['n', 'n*'])
        .pipe(
          map(({ data }) => data),
          filter((n: number) => n > 0),
          batch({ size: 2, maxWaitMs: 5 }),
        )
        .listen(async (values) => {
          const before = total;
          await step();
          total = before + sum(values);
        }, options);
      return (accepted) => expect(total).toBe(sum(dataOf(accepted)));
    };

  it.each([{ mode: 'queued' }, { concurrency: 1, reservedSlots: 2, rateLimit: { limit: 1, perMs: 3 } }])(
    'passes a batching flow with %j',
    (options) => check(totals(options), { faults: { saturation: true } }),
  );

  it('finds the race in a batching flow', () =>
    expect(check(totals({}))).rejects.toThrow('The check failed'));

  it.each([
    ['auditTime', () => [auditTime(50)]],
    ['auditTime on bus.scheduler', (clock) => [auditTime(50, clock)]],
    ['debounceTime', () => [debounceTime(3_600_000)]],
    [
      'bufferTime',
      () => [bufferTime(50), filter((list: any) => list.length > 0), map((list: any) => list.at(-1))],
    ],
    ['delays in a row', (clock) => [delay(5), debounce(5), delay(500, clock)]],
  ])('lets the timers of %s fire before its check', (_, operators) =>
    check((bus) => {
      let latest;
      bus
        .from('n')
        .pipe(...operators(bus.scheduler))
        .listen(({ data }) => (latest = data), { mode: 'queued' });
      return (accepted) => expect(latest).toBe(accepted.at(-1).data);
    }),
  );

  it('ends in spite of a ticker, and counts the values that belong to no event', () =>
    check((bus) => {
      bus
        .from('n')
        .pipe(mergeWith(interval(7)), startWith(0))
        .listen(() => {});
      bus
        .from('n')
        .pipe(take(2))
        .listen(() => {});
      return (accepted, { deliveries }) => expect(deliveries.length).toBeGreaterThan(accepted.length);
    }));

  it('says that a hung delivery is in a pipe', () =>
    expect(
      check(
        (bus) =>
          void bus
            .from('n')
            .pipe(mode('queued', () => new Promise(() => {})))
            .listen(() => {}),
      ),
    ).rejects.toThrow("waits in its flow's pipe"));

  it("accepts a publisher's own id, a cancelled publish and a change of slots", () =>
    check((bus, { step }) => {
      bus.on('n', async (_, ctx) => {
        const controller = new AbortController();
        const receipt = ctx.publish('m', 0, { id: 'same', signal: controller.signal });
        await step();
        bus.setSlots(1);
        controller.abort();
        await receipt;
      });
      bus.on('m', () => step());
      return () => expect(bus.stats().backlog).toBe(0);
    }));
});

describe('stock asynchronous operators', () => {
  const failureOf = (setup, options) => check(setup, { runs: 200, ...options }).catch((error) => error);
  const adding =
    (operators) =>
    (bus, { step }) => {
      const added = new Set();
      let total = 0;
      const add = async ({ id, data }) => {
        const before = await step('read', () => total);
        await step('write', () => !added.has(id) && added.add(id) && (total = before + data));
      };
      bus
        .from('n')
        .pipe(...operators(add))
        .listen(() => {}, { name: 'adder' });
      return (accepted) => expect(total).toBe(sum(dataOf(accepted)));
    };

  it('interleave, and their steps are named after their events', async () => {
    const { timeline } = await failureOf(adding((add) => [mergeMap(add)]));
    expect(timeline).toContain("'adder' on #2: step 'read' ends");
    const afterTimer = (add) => [mergeMap((event) => timer(10).pipe(mergeMap(() => add(event))))];
    expect((await failureOf(adding(afterTimer))).timeline).toContain("'adder' on #2: step 'read' ends");
    await check(adding((add) => [concatMap(add)]));
  });

  it('are hit by faults', async () => {
    const faults = { failingSteps: true, lostReplies: true };
    const retrying = (add) => [concatMap((event) => defer(() => add(event)).pipe(retry({ delay: 60_000 })))];
    expect(
      (
        await failureOf(
          adding((add) => [concatMap(add)]),
          { faults },
        )
      ).message,
    ).toContain("'adder' on #1: failed");
    await check(adding(retrying), { faults, runs: 20 });
    await check(
      adding((add) => [concatMap(add)]),
      { faults: { ...faults, crashes: true }, runs: 20 },
    );
  });

  it.each([
    ['switchMap', (add) => [switchMap(add)]],
    [
      'a group for each value',
      (add) => [groupBy(({ data }) => data), mergeMap((group) => group.pipe(concatMap(add)))],
    ],
    [
      'a timeout that a step outlasts',
      (add) => [concatMap((event) => defer(() => add(event)).pipe(timeout(100)))],
    ],
  ])('show the race of %s', async (_, operators) =>
    expect((await failureOf(adding(operators))).message).toMatch(/^The check failed/),
  );

  it('may subscribe twice, or keep events that only a later one moves', () =>
    check((bus) => {
      let [seen, pairs] = [0, 0];
      bus
        .from('n')
        .pipe((source) => merge(...partition(source, ({ data }) => data > 4)))
        .listen(() => seen++);
      bus
        .from('n')
        .pipe(bufferCount(2))
        .listen(() => pairs++);
      return ({ length }) => expect([seen, pairs]).toEqual([length, length >> 1]);
    }));

  it('hang as a handler does', async () => {
    const { message } = await failureOf(adding(() => [concatMap(() => new Promise(() => {}))]));
    expect(message).toContain("'adder' on #1 waits in its flow's pipe");
  });

  it("stop at a crash, as does a handler that waits for one of RxJS's timers", async () => {
    const markFirst =
      (listen) =>
      (bus, { step }) => {
        const [seen, done] = [new Set(), new Set()];
        const once =
          (wait) =>
          async ({ id }) => {
            if (seen.has(id)) return;
            seen.add(id);
            await wait();
            done.add(id);
          };
        listen(bus, once, step);
        return (accepted) => done.size === accepted.length;
      };
    const inFlow = (bus, once, step) =>
      bus
        .from('n')
        .pipe(mergeMap(once(step)))
        .listen(() => {});
    const onTimer = (bus, once) =>
      bus.on(
        'n',
        once(() => firstValueFrom(timer(100))),
      );
    for (const listen of [inFlow, onTimer]) {
      await check(markFirst(listen), { broker: {}, runs: 10 });
      expect((await failureOf(markFirst(listen), { faults: { crashes: true } })).message).toContain(
        'the process crashes',
      );
    }
  });
});

it('keeps the clocks of checks that run side by side apart, and off the real one', async () => {
  const waiting = (ms) => (bus) => {
    bus.on('n', () => timer(ms));
    return (_, { deliveries }) => deliveries.every(({ runMs }) => runMs === ms);
  };
  const checks = Promise.all([1e6, 2e6].map((ms) => check(waiting(ms), { runs: 10 })));
  const started = Date.now();
  await firstValueFrom(timer(0));
  expect(asyncScheduler.now()).toBeGreaterThanOrEqual(started);
  await checks;
});
