import { expect, it } from 'vitest';
import { rig, settle } from '../../../test/support/core.js';

it('holds no slot while unread, and holds back the publisher until the loop comes back', async () => {
  const { bus, log } = rig();
  const stream = bus.stream('a');
  void bus.publish('a', 1).then(({ outcomes }) => log.push(outcomes));
  expect(bus.stats()).toMatchObject({ inFlight: 0, backlog: 1 });
  expect((await stream.next()).value).toMatchObject({ topic: 'a', data: 1, signal: { aborted: false } });
  await settle();
  expect([log, bus.stats().inFlight]).toEqual([[], 1]);
  void stream.next();
  await settle();
  expect(log).toEqual([{ handled: 1 }]);
});

it("lends the body's slot through item.publish, and unsubscribes at break", async () => {
  const { bus, log } = rig({ maxConcurrentDispatches: 1 });
  const stream = bus.stream('a');
  bus.on('b', () => {});
  for (const n of [1, 2]) void bus.publish('a', n);
  for await (const item of stream) {
    log.push((await item.publish('b', 0)).outcomes, (await item.publish('a', 3)).outcomes);
    break;
  }
  await bus.idle();
  expect(log).toEqual([{ handled: 1 }, { deferred: 1 }]);
  expect(bus.stats()).toMatchObject({
    outcomes: { handled: 2, cancelled: 2 },
    listeners: [{ pattern: 'b' }],
  });
});

it.each(['return', 'shutdown'])('ends a pending read of a silent source at %s', async (ending) => {
  const { bus } = rig();
  const stream = bus.stream('a');
  const pending = stream.next();
  await (ending === 'return' ? stream.return?.() : bus.shutdown());
  expect((await pending).done).toBe(true);
});

it('ends after the one item of once', async () => {
  const { bus, log } = rig();
  const stream = bus.stream('a', { once: true });
  for (const n of [1, 2]) void bus.publish('a', n);
  for await (const { data } of stream) log.push(data);
  expect(log).toEqual([1]);
});

it('unsubscribes when it is thrown into before the first read', async () => {
  const { bus } = rig();
  await expect(bus.stream('a').throw?.(new Error('stop'))).rejects.toThrow('stop');
  expect(bus.stats().listeners).toEqual([]);
});
