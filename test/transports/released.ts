import { beforeAll, describe, it } from 'vitest';
import { startNode } from '../support/command.js';
import { releasedFolder, withReleased } from '../support/released.js';
import { busOn, uniqueName, until, waiting, type Server } from './support.js';
import { transportFor } from './transport-for.js';

/** It gives up on 'bad', prints what else it handles, and takes its orders from its input. */
const PROGRAM = `
  import { createInterface } from 'node:readline';
  import { createBus } from 'headgate';
  const [url, name] = process.argv.slice(1);
  const shared = { group: name, maxDeliveries: 1, prefetch: 5, sendTimeoutMs: 120000, connectTimeoutMs: 120000 };
  const driver = { 'session.timeout.ms': 6000, 'heartbeat.interval.ms': 300 };
  const transport = url.startsWith('redis')
    ? (await import('headgate/redis')).redisTransport({ ...shared, url, stream: name })
    : url.startsWith('amqp')
      ? (await import('headgate/rabbitmq')).rabbitmqTransport({ ...shared, url, exchange: name })
      : (await import('headgate/kafka')).kafkaTransport({ ...shared, brokers: [new URL(url).host], topic: name, driver });
  const bus = createBus({ transport, onError() {}, onWarning: ({ code }) => console.log(code) });
  bus.on('bad', () => Promise.reject(new Error('declined')), { name: 'bill' });
  bus.on('n', ({ data }) => console.log('handled ' + data));
  const orders = {
    start: () => bus.start(),
    bad: () => bus.publish('bad', 7, { key: 'A-1' }),
    publish: () => Promise.all(Array.from({ length: 20 }, (_, n) => bus.publish('n', n))),
    list: async () => console.log(JSON.stringify((await transport.deadLetters.list()).map(({ error }) => error))),
    shutdown: () => bus.shutdown(),
  };
  for await (const order of createInterface(process.stdin)) {
    await orders[order]();
    console.log('did ' + order);
  }`;

export function releasedTests(server: Server) {
  describe.skipIf(!withReleased)('with the last release', () => {
    let folder: string;
    beforeAll(async () => void (folder = await releasedFolder()));

    function startReleased(name: string) {
      const process = startNode(['--input-type=module', '-e', PROGRAM, server.url, name], folder);
      async function order(...orders: string[]) {
        process.child.stdin.write(orders.map((order) => `${order}\n`).join(''));
        await process.printed('stdout', `did ${orders.at(-1)}`);
      }
      const handled = () => [...process.output.stdout.matchAll(/handled (\d+)/g)].map(([, n]) => Number(n));
      return { ...process, order, handled };
    }

    it('takes over the events and the dead letters that it left', async (t) => {
      const name = uniqueName();
      const consumer = startReleased(name);
      await consumer.order('start', 'bad');
      await consumer.printed('stdout', 'dead-letter');
      await consumer.order('shutdown');
      await startReleased(name).order('publish');

      const { bus, transport, events, acknowledged } = busOn(
        t,
        transportFor(server.url, name, { group: name }),
      );
      t.expect(await transport.depth()).toMatchObject({ ...waiting(server.url, 20), deadLetters: 1 });
      t.expect(await transport.deadLetters.list({ listener: 'bill' })).toMatchObject([
        { event: { topic: 'bad', data: 7 }, key: 'A-1', error: 'bill: declined', attempts: 1 },
      ]);
      await transport.deadLetters.replay();
      await bus.start();
      await acknowledged(21);
      t.expect(new Set(events.map(({ topic, data }) => `${topic} ${data}`)).size).toBe(21);
    });

    it('shares a group with it, and loses nothing that fails or is replayed', async (t) => {
      const name = uniqueName();
      const old = startReleased(name);
      const options = { group: name, prefetch: 5, maxDeliveries: 2, redeliveryDelayMs: 10 };
      const { bus, transport, events } = busOn(t, transportFor(server.url, name, options));
      const failed = new Set<number>();
      const handled: number[] = [];
      bus.on('n', ({ data }) => {
        if (failed.has(data)) return handled.push(data);
        failed.add(data);
        throw new Error('not yet');
      });
      await Promise.all([old.order('start'), bus.start()]);
      let count = 0;
      await until(async () => {
        await Promise.all(Array.from({ length: 10 }, () => bus.publish('n', count, { key: `${count++}` })));
        return events.length >= 20 && old.handled().length >= 20;
      });
      await until(() => new Set([...handled, ...old.handled()]).size === count);
      await old.order('shutdown');
      await bus.shutdown();

      const failing = busOn(t, transportFor(server.url, name, { ...options, maxDeliveries: 1 }));
      failing.bus.on('n', ({ data }) => data === 1e6 && Promise.reject(new Error('never')), { name: 'mail' });
      await failing.bus.start();
      await failing.bus.publish('n', 1e6);
      await until(() => failing.transport.stats().deadLettered === 1);
      await failing.bus.shutdown();
      const rolledBack = startReleased(name);
      await rolledBack.order('list');
      t.expect(rolledBack.output.stdout).toContain('["mail: never"]');
      await transport.deadLetters.replay();
      await rolledBack.order('start');
      await rolledBack.printed('stdout', 'handled 1000000');
    });
  });
}
