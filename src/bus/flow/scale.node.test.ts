// Flows with very many events.
import { bufferCount, concatMap, map, ReplaySubject, take } from 'rxjs';
import { expect, it } from 'vitest';
import { rig, settle } from '../../../test/support/core.js';
import { collectGarbage } from '../../../test/support/garbage.js';

it('bills 50,000 orders that waited for the first rate', async () => {
  const { bus, log, errors } = rig();
  const rates = new ReplaySubject<number>(1);
  bus.on('rate', ({ data }) => rates.next(data));
  const priced = ({ data }) =>
    rates.pipe(
      take(1),
      map((rate) => data * rate),
    );
  bus
    .from('order')
    .pipe(concatMap(priced))
    .listen((amount) => void log.push(amount));
  for (let n = 0; n < 50_000; n++) await bus.publish('order', n);
  expect([log.length, bus.stats().backlog]).toEqual([0, 50_000]);

  await bus.publish('rate', 2);
  await bus.idle();
  expect(log.every((amount, n) => amount === 2 * n)).toBe(true);
  expect([log.length, errors, bus.stats().outcomes]).toEqual([50_000, [], { handled: 50_001 }]);
});

it('keeps nothing of a take(1) flow that its own handler has replaced', async () => {
  const { bus } = rig();
  const spent: WeakRef<object>[] = [];
  function arm() {
    const state = {};
    const handler = ({ data }) => (spent.push(new WeakRef(state), new WeakRef(data)), arm());
    bus.from('a').pipe(take(1)).listen(handler);
  }
  arm();
  for (let n = 0; n < 200; n++) await bus.publish('a', {});
  await settle();
  collectGarbage();
  expect([spent.length, bus.listeners().length]).toEqual([400, 1]);
  expect(spent.filter((ref) => ref.deref()).length).toBeLessThanOrEqual(4);
});

it('keeps no event of overlapping buffers that have been handled', async () => {
  const { bus } = rig();
  const payloads: WeakRef<object>[] = [];
  bus
    .from('a')
    .pipe(bufferCount(3, 1))
    .listen(([first]) => void payloads.push(new WeakRef(first!.data)));
  for (let n = 0; n < 200; n++) await bus.publish('a', {});
  await settle();
  collectGarbage();
  expect([payloads.length, payloads.filter((ref) => ref.deref()).length <= 2]).toEqual([198, true]);
});
