import { NEVER, Subject } from 'rxjs';
import { expect, it } from 'vitest';
import { never, rig } from '../../../test/support/core.js';
import { correlation } from '../index.js';

it("gives an event the caller's id, time and extensions", async () => {
  const { bus, log } = rig();
  bus.on('a', (event) => log.push(event));
  bus.activity$.subscribe(({ eventId }) => log.push(eventId));
  await bus.publish('a', 1, { id: 'order-7', time: 99, extensions: { tenant: 'north' } });
  expect(log).toEqual([
    { topic: 'a', data: 1, id: 'order-7', time: 99, extensions: { tenant: 'north' } },
    'order-7',
  ]);
});

it("cancels an event's deliveries wherever they are when its signal aborts, and no others", async () => {
  const { bus, advance } = rig({ maxConcurrentDispatches: 1 });
  bus.on('a', (_, ctx) => ctx.sleep(5));
  bus.on('a', () => {});
  bus.on('a', () => {}, { debounceMs: 5, key: ({ data }) => data });
  const controller = new AbortController();
  const receipt = bus.publish('a', 1, { signal: controller.signal });
  void bus.publish('a', 2);
  controller.abort();
  expect((await receipt).outcomes).toEqual({ cancelled: 2, deferred: 1 });
  await advance(10);
  expect(bus.stats().outcomes).toEqual({ cancelled: 3, handled: 3 });
  expect((await bus.publish('a', 3, { signal: controller.signal })).outcomes).toEqual({ cancelled: 3 });
});

it('composes interceptors, the first outermost', async () => {
  const log: string[] = [];
  const { bus } = rig({
    interceptor: [
      { publish: (_, next) => (log.push('publish 1'), next()) },
      { handle: (_event, _listener, next) => (log.push('handle 2'), next()) },
      {
        publish: (_, next) => (log.push('publish 3'), next()),
        handle: (_event, _listener, next) => (log.push('handle 3'), next()),
      },
    ],
  });
  bus.on('a', () => log.push('handler'));
  await bus.publish('a', 1);
  expect(log).toEqual(['publish 1', 'publish 3', 'handle 2', 'handle 3', 'handler']);
});

it('links the events of a chain by correlation', async () => {
  const { bus, log } = rig({ interceptor: correlation() });
  bus.on(
    'a',
    ({ data, extensions }, ctx) => (
      log.push(extensions),
      data < 3 && ctx.publish('a', data + 1, { id: `e${data + 1}` })
    ),
  );
  await bus.publish('a', 1, { id: 'e1' });
  expect(log).toEqual([
    { correlationid: 'e1' },
    { correlationid: 'e1', causationid: 'e1' },
    { correlationid: 'e1', causationid: 'e2' },
  ]);
});

it('ends a connection at its signal, refuses other options, and can be mapped over sources', async () => {
  const { bus } = rig();
  const source = new Subject<{ topic: string; data: number }>();
  const controller = new AbortController();
  const connected = bus.connect(source, { signal: controller.signal });
  controller.abort();
  await connected;
  expect(source.observed).toBe(false);
  await expect(bus.connect([], { background: true } as never)).rejects.toThrow("unknown option 'background'");
  bus.on('a', () => {});
  await Promise.all([[{ topic: 'a', data: 1 }], [{ topic: 'a', data: 2 }]].map(bus.connect));
  expect(bus.stats().outcomes).toEqual({ handled: 2 });
});

it.each(['parallel', 'queued'] as const)(
  'starts no handler when a shared signal aborts, under %s',
  (mode) => {
    const { bus, log } = rig({ maxConcurrentDispatches: 1 });
    const controller = new AbortController();
    bus.on('a', ({ data }) => (log.push(data), NEVER), { mode });
    for (const n of [1, 2, 3]) void bus.publish('a', n, { signal: controller.signal });
    controller.abort();
    expect([log, bus.stats().outcomes]).toEqual([[1], { cancelled: 3 }]);
  },
);

it('names a huge topic in a small error', async () => {
  const { bus } = rig({ maxBacklog: 1 });
  const topic = 'a'.repeat(50_000_000);
  bus.on('*', never);
  void bus.publish('first', 0);
  const refusal = await bus.publish(topic, 1).catch((error) => error);
  void bus.shutdown();
  const closed = await bus.publish(topic, 1).catch((error) => error);
  expect([refusal.name, closed.name]).toEqual(['BacklogFullError', 'BusClosedError']);
  expect(refusal.message.length + closed.message.length).toBeLessThan(1000);
});

it('refuses a source with a lone surrogate, and says why', async () => {
  const { bus } = rig();
  await expect(bus.publish('a', 1, { source: 'shop\ud800' })).rejects.toThrow('no lone surrogate');
});
