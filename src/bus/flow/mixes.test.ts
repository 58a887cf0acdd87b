// Flows where two features meet.
import { batch, createSemaphore, debounce, gate, mode } from 'headgate/operators';
import {
  auditTime,
  bufferCount,
  concatMap,
  groupBy,
  map,
  mergeMap,
  NEVER,
  startWith,
  tap,
  timer,
} from 'rxjs';
import { expect, it } from 'vitest';
import { flowRig, rig, settle } from '../../../test/support/core.js';
import type { BusEvent } from '../index.js';

const data = map((event: BusEvent<any>) => event.data);
const byLetter = groupBy((name: string) => name[0]);

it('hears an event that its handler publishes for the value of startWith', async () => {
  const { bus, log } = rig();
  bus
    .from('page')
    .pipe(data, startWith(1))
    .listen((page, ctx) => (log.push(page), page < 4 && ctx.publish('page', page + 1)));
  await bus.idle();
  expect(log).toEqual([1, 2, 3, 4]);
});

it('follows what a nested batch emits through an RxJS operator', async () => {
  const { bus, warnings } = rig();
  const insert = concatMap(async (rows) => rows);
  bus
    .from('a')
    .pipe(
      data,
      byLetter,
      mergeMap((group) => group.pipe(batch({ size: 2, maxWaitMs: 5 }), insert)),
    )
    .listen(() => {});
  for (const name of ['a1', 'a2']) await bus.publish('a', name);
  await settle();
  expect([warnings, bus.stats().outcomes]).toEqual([[], { handled: 2 }]);
});

it('starts no waiting project of another group when it is unsubscribed', () => {
  const { bus, log } = rig();
  const one = createSemaphore(1);
  const subscription = bus
    .from('a')
    .pipe(
      data,
      byLetter,
      mergeMap((group) => group.pipe(gate(one, (name) => (log.push(name), NEVER)))),
    )
    .listen(() => {});
  for (const name of ['a1', 'b1', 'c1']) void bus.publish('a', name);
  subscription.unsubscribe();
  expect([log, bus.stats().outcomes, one.inUse]).toEqual([['a1'], { cancelled: 3 }, 0]);
});

it('keeps filling batches during a shutdown, while earlier ones wait for the handler', async () => {
  const { bus, clock, log, advance } = rig();
  bus
    .from('a')
    .pipe(
      mode('queued', () => timer(1, clock)),
      batch({ size: 50, maxWaitMs: 60_000 }),
    )
    .listen((rows, ctx) => (log.push(rows.length), ctx.sleep(100)), { mode: 'queued' });
  for (let n = 0; n < 120; n++) void bus.publish('a', n);
  const closed = bus.shutdown({ timeoutMs: 1000 });
  await advance(1000);
  expect(await closed).toEqual({ drained: true, cancelled: 0 });
  expect(log).toEqual([1, 1, 50, 50, 18]);
});

it.each([
  ['debounce', debounce(2, { key: (event: BusEvent) => event.data })],
  ['batch', batch({ size: 500, maxWaitMs: 2 })],
])('slows a producer that awaits to the pace of a slow handler behind %s', async (_, operator) => {
  const { bus, advance } = rig({ maxBacklog: 20 });
  bus
    .from('a')
    .pipe(operator as any)
    .listen((_, ctx) => ctx.sleep(50), { mode: 'queued' });
  const produced = (async () => {
    for (let n = 0; n < 60; n++) await bus.publish('a', n);
  })();
  await Promise.all([produced, advance(5000)]);
  expect(bus.stats()).toMatchObject({ refused: 0, outcomes: { handled: 60 } });
});

it('shows a loss to overload among the values of one event', async () => {
  const { bus, advance } = rig();
  bus
    .from('a')
    .pipe(mergeMap(({ data }) => data))
    .listen((_, ctx) => ctx.sleep(1), { mode: 'queued', maxQueued: 1 });
  const receipt = bus.publish('a', [1, 2, 3]);
  await advance(5);
  expect((await receipt).outcomes).toEqual({ queueDropped: 1 });
});

it('fails an event whose key in `mode` is a promise', async () => {
  const { bus } = rig();
  bus
    .from('a')
    .pipe(mode('queued', () => [1], { key: async () => 1 }))
    .listen(() => {});
  expect((await bus.publish('a', 0)).errors).toMatchObject([
    { error: { message: 'key must not return a promise' } },
  ]);
});

it.each([
  [1, [2], { cancelled: 1, handled: 1 }],
  [2, [], { suppressed: 1, cancelled: 1 }],
])("gives auditTime's window its due when event %i of two is cancelled", async (which, handled, outcomes) => {
  const { bus, clock, log, listen, advance } = flowRig();
  const controller = new AbortController();
  listen(auditTime(10, clock));
  for (const n of [1, 2]) void bus.publish('a', n, n === which ? { signal: controller.signal } : {});
  controller.abort();
  await advance(10);
  expect([log, bus.stats().outcomes]).toEqual([handled, outcomes]);
});

it('goes on when the handler after a window begins the shutdown', async () => {
  const { bus, clock, log, advance } = rig();
  bus
    .from('a')
    .pipe(data, auditTime(10, clock))
    .listen((n, ctx) => (log.push(n), n === 1 && (void bus.shutdown(), ctx.publish('a', 2))));
  void bus.publish('a', 1);
  await advance(10);
  expect([log, await bus.shutdown()]).toEqual([[1, 2], { drained: true, cancelled: 0 }]);
});

it('takes what tap publishes for a buffer that a shutdown has flushed', async () => {
  const { bus, log, listen, send } = flowRig();
  bus.on('b', ({ data }) => void log.push(`b got ${data}`));
  listen(
    bufferCount(9),
    tap((all: number[]) => void bus.publish('b', all.length)),
  );
  send(1, 2);
  expect([await bus.shutdown(), log]).toEqual([{ drained: true, cancelled: 0 }, [[1, 2], 'b got 2']]);
});
