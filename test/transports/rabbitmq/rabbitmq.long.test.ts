import { it } from 'vitest';
import { latch } from '../../support/core.js';
import { backlogTest } from '../backlog.js';
import { chaosTest } from '../long/chaos.js';
import { describeLong } from '../long/run.js';
import { orderTest } from '../long/order.js';
import { admin } from './admin.js';
import { rabbitmqIsInstalled, startRabbitmq } from '../servers/rabbitmq.js';
import { busOn, uniqueName, unobservedBusOn, until } from '../support.js';
import { transportFor } from '../transport-for.js';

const broker = {
  name: 'RabbitMQ',
  missing: rabbitmqIsInstalled() ? undefined : 'rabbitmq-server',
  start: () => startRabbitmq(),
};

const range = (length: number) => Array.from({ length }, (_, n) => n);

describeLong(broker, (server) => {
  const setConsumerTimeout = (timeoutMs: number, tickMs: number) =>
    server.evaluate!(
      `application:set_env(rabbit, consumer_timeout, ${timeoutMs}), application:set_env(rabbit, channel_tick_interval, ${tickMs}).`,
    );

  it('keeps a message through a handler that outlasts several heartbeats', async (t) => {
    const name = uniqueName();
    const { bus, events, states, acknowledged } = busOn(
      t,
      transportFor(`${server.url}?heartbeat=2`, name, { group: name, prefetch: 1 }),
    );
    bus.on('*', (_event, ctx) => ctx.sleep(7000));
    await bus.start();
    await bus.publish('job', 1);
    await acknowledged(1);
    t.expect([events.length, states.at(-1), states.length]).toEqual([1, 'connected', 3]);
  });

  it('runs nothing twice when a line and a window outlast consumer_timeout', async (t) => {
    await setConsumerTimeout(6000, 200);
    t.onTestFinished(() => setConsumerTimeout(1_800_000, 60_000));
    const name = uniqueName();
    const [inLine, inWindow]: [number[], number[]] = [[], []];
    const workers = range(2).map(() =>
      busOn(t, transportFor(server.url, name, { group: name, maxHoldMs: 1000 })),
    );
    for (const { bus } of workers) {
      bus.on('n', ({ data }, ctx) => ctx.sleep(600).then(() => inLine.push(data)), {
        name: 'line',
        mode: 'queued',
      });
      bus.on('n', ({ data }) => inWindow.push(data), {
        name: 'window',
        debounceMs: 15_000,
        key: ({ id }) => id,
      });
      await bus.start();
    }
    await Promise.all(range(25).map((n) => workers[0]!.bus.publish('n', n, { key: 'k' })));
    await until(() => inLine.length >= 25 && inWindow.length >= 25);
    await Promise.all(workers.map(({ bus }) => bus.shutdown()));
    t.expect([inLine, inWindow.toSorted((a, b) => a - b)]).toEqual([range(25), range(25)]);
    t.expect(workers.flatMap(({ warnings }) => warnings)).toEqual([]);
    t.expect(await workers[0]!.transport.depth()).toMatchObject({ waiting: 0, unacknowledged: 0 });
  });

  it('goes on after consumer_timeout has passed, if maxHoldMs is longer', async (t) => {
    // A connection must last long enough to make a queue. RabbitMQ supports no timeout under a minute.
    await setConsumerTimeout(3000, 200);
    t.onTestFinished(() => setConsumerTimeout(1_800_000, 60_000));
    const name = uniqueName();
    const { bus, transport, warnings } = busOn(t, transportFor(server.url, name, { group: name }));
    const handled = new Set<number>();
    bus.on('n', ({ data }, ctx) => ctx.sleep(300).then(() => handled.add(data)), { mode: 'queued' });
    await transport.declareGroup();
    await Promise.all(range(25).map((n) => bus.publish('n', n)));
    await bus.start();
    await until(() => handled.size === 25 && transport.stats().unacknowledged === 0);
    t.expect(warnings[0]).toMatchObject({
      code: 'disconnected',
      message: t.expect.stringContaining('timed out'),
    });
  });

  it('while the broker takes no publishes, a process starts, works off the backlog and gives the depth', async (t) => {
    const name = uniqueName();
    const handled = new Set<number>();
    const mayRun = latch();
    const [first, second] = range(2).map(() => {
      const worker = unobservedBusOn(t, transportFor(server.url, name, { group: name, prefetch: 5 }));
      worker.bus.on('n', ({ data }) => mayRun.opened.then(() => handled.add(data)), { name: 'work' });
      return worker;
    });
    await first!.bus.start();
    await first!.bus.shutdown();
    const publisher = busOn(t, transportFor(server.url, name));
    await Promise.all(range(200).map((n) => publisher.bus.publish('n', n)));

    const setLimit = (limit: string) =>
      server.evaluate!(`vm_memory_monitor:set_vm_memory_high_watermark(${limit}).`);
    await setLimit('{absolute, 1}');
    t.onTestFinished(() => setLimit('0.4'));
    await until(async () => {
      await publisher.bus.publish('probe', 0, { background: true });
      return publisher.warnings.some(({ code }) => code === 'blocked');
    });
    await second!.bus.start();
    t.expect((await second!.transport.depth()).waiting).toBeGreaterThan(100);
    mayRun.open();
    await until(() => handled.size === 200 && second!.transport.stats().unacknowledged === 0);
  });

  // These restart the broker, so they come before the backlog, which it would have to read back.
  it('keeps the first dead letter of a group through a crash of the broker', async (t) => {
    const name = uniqueName();
    const { bus, transport } = busOn(t, transportFor(server.url, name, { group: name, maxDeliveries: 1 }));
    bus.on('n', () => Promise.reject(new Error('no')));
    await bus.start();
    await bus.publish('n', 1);
    await until(() => transport.stats().deadLettered === 1);
    await bus.shutdown();
    await server.restart!();
    // A queue counts no messages until it has elected its leader.
    const { deadLetters } = transportFor(server.url, name, { group: name });
    await until(async () => (await deadLetters.count()) > 0);
    t.expect(await deadLetters.list()).toMatchObject([{ event: { topic: 'n', data: 1 } }]);
  });

  it('makes a lane anew if the broker crashed while making it, and loses none of its events', async (t) => {
    const name = uniqueName();
    const { bus } = busOn(t, transportFor(server.url, name, { group: name, prefetch: 2 }));
    const handled = new Set<number>();
    const mayRun = latch();
    bus.on('n', ({ data }) => mayRun.opened.then(() => handled.add(data)), { name: 'slow' });
    await bus.start();
    await Promise.all(range(20).map((n) => bus.publish('n', n)));
    const lane = `${name}.lane-slow-1:${name}`;
    await until(() => admin(server, (channel) => channel.checkQueue(lane)).then(Boolean, () => false));
    await server.restart!();
    await until(async () => {
      const counts = await admin(server, (channel) => channel.checkQueue(lane)).catch(() => undefined);
      return counts?.messageCount;
    });
    mayRun.open();
    await until(() => handled.size === 20);
    t.expect([...handled].toSorted((a, b) => a - b)).toEqual(range(20));
  });

  orderTest(server, { kills: 20 });
  chaosTest(server);
  backlogTest(server, 20_000, async (name) => {
    const { messageCount } = await admin(server, (channel) => channel.checkQueue(`${name}:${name}`));
    return 20_000 - messageCount;
  });
});
