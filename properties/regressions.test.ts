/* The shrunk counterexample of each fault that a property has found. */
import { batch, createSemaphore, gate } from 'headgate/operators';
import { createTestBus } from 'headgate/testing';
import { defer, groupBy, map, mergeMap, switchMap, timer } from 'rxjs';
import { expect, it } from 'vitest';

const turnsOut = (promise: Promise<unknown>, bus) =>
  Promise.race([promise.then(() => 'finished'), bus.advance(100).then(() => 'hung')]);

it('lets the body of a stream await a publish to that stream after its timeout', async () => {
  const bus = createTestBus();
  const loop = (async () => {
    for await (const item of bus.stream('job', { timeoutMs: 1, onError() {} })) {
      if (item.data === 'second') break;
      await new Promise((resolve) => bus.scheduler.schedule(resolve, 5));
      await item.publish('job', 'second');
    }
  })();
  void bus.publish('job', 'first');
  expect(await turnsOut(loop, bus)).toBe('finished');
});

it('frees a handler that waits for a stream whose body waits for it, when the body times out', async () => {
  const bus = createTestBus({ handlerTimeoutMs: null });
  bus.on('relay', async (_, ctx) => {
    await ctx.sleep(5);
    await ctx.publish('job', 'second');
  });
  const loop = (async () => {
    for await (const item of bus.stream('job', { timeoutMs: 1, onError() {} })) {
      if (item.data === 'second') break;
      await item.publish('relay', null);
    }
  })();
  void bus.publish('job', 'first');
  expect(await turnsOut(loop, bus)).toBe('finished');
});

it('knows which handler is publishing while it subscribes to an Observable handler', async () => {
  const bus = createTestBus({ maxConcurrentDispatches: 1 });
  bus.on('parent', () => defer(() => bus.publish('child', null)));
  bus.on('child', () => {});
  expect(await turnsOut(bus.publish('parent', null), bus)).toBe('finished');
});

it('holds no timer after a debounced handler has renewed the window of another key', async () => {
  const bus = createTestBus();
  bus.on('job', ({ data }, ctx) => data === 'a' && ctx.publish('job', 'b'), {
    debounceMs: 0,
    key: ({ data }) => data,
  });
  await bus.publish('job', 'a');
  await bus.publish('job', 'b');
  bus.scheduler.fireNext();
  await bus.idle();
  expect(bus.scheduler.timerCount).toBe(0);
});

it('keeps the whole window that a slow debounced handler renews for another key', async () => {
  const bus = createTestBus();
  const handler = ({ data }, ctx) => {
    if (data !== 'a') return;
    bus.scheduler.moveTo(101);
    void ctx.publish('job', 'b');
  };
  bus.on('job', handler, { debounceMs: 100, key: ({ data }) => data });
  await bus.publish('job', 'a');
  await bus.publish('job', 'b');
  await bus.advance(300);
  expect(bus.deliveries.findLast(({ data }) => data === 'b')).toMatchObject({
    data: 'b',
    outcome: 'handled',
    time: 201,
  });
});

it('cancels a value that leaves its batch just as its listener is removed', async () => {
  const bus = createTestBus();
  const listener = bus
    .from('a')
    .pipe(batch({ size: 2, maxWaitMs: 10 }))
    .listen((_, ctx) => ctx.sleep(100), { mode: 'queued' });
  bus.on('b', async (_, ctx) => (await ctx.sleep(1), ctx.publish('a', 4)));
  for (const n of [1, 2, 3]) void bus.publish('a', n);
  void bus.publish('b', 0);
  void bus.shutdown();
  await bus.advance(5);
  listener.unsubscribe();
  await bus.advance(100);
  expect(bus.stats().outcomes).toEqual({ handled: 3, cancelled: 2 });
});

it("cancels what one group's batch holds in a drain, when its listener is removed", async () => {
  const bus = createTestBus({ maxConcurrentDispatches: 1 });
  const slowly = gate(createSemaphore(1), (events) => timer(3, bus.scheduler).pipe(map(() => events)));
  const listener = bus
    .from('a')
    .pipe(
      groupBy(({ data }) => data),
      mergeMap((group) => group.pipe(batch({ size: 2, maxWaitMs: 100 }))),
      groupBy(([{ data }]) => data),
      mergeMap((group) => group.pipe(slowly)),
    )
    .listen(async () => listener.unsubscribe());
  bus.on('b', async (_, ctx) => {
    await ctx.sleep(4);
    void ctx.publish('a', 0);
  });
  for (const n of [0, 0, 1, 1]) void bus.publish('a', n);
  void bus.publish('b', 0);
  void bus.shutdown();
  await bus.advance(200);
  expect(bus.stats().outcomes).toEqual({ handled: 3, cancelled: 3 });
});

it('counts the attempt of a handler that its own publish cancels, behind switchMap', async () => {
  const bus = createTestBus({ maxConcurrentDispatches: 1 });
  bus
    .from('a')
    .pipe(switchMap(async (event) => event))
    .listen(async ({ data }, ctx) => data === 0 && (await ctx.publish('a', 1)), { mode: 'restart' });
  void bus.publish('a', 0);
  await bus.advance(1);
  expect(bus.deliveries).toMatchObject([
    { data: 0, outcome: 'cancelled', attempts: 1 },
    { data: 1, outcome: 'handled', attempts: 1 },
  ]);
});
