import fc from 'fast-check';
import { batch, debounce, mode } from 'headgate/operators';
import { checkDelivery, createTestBus } from 'headgate/testing';
import { auditTime, bufferTime, delay, filter, interval, map, mergeWith, startWith, take } from 'rxjs';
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
    ['auditTime', (clock) => [auditTime(50, clock)]],
    [
      'bufferTime',
      (clock) => [
        bufferTime(50, clock),
        filter((list: any) => list.length > 0),
        map((list: any) => list.at(-1)),
      ],
    ],
    ['delays in a row', (clock) => [delay(5, clock), debounce(5), delay(500, clock)]],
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
        .pipe(mergeWith(interval(7, bus.scheduler)), startWith(0))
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
