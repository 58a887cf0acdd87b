import { inspect } from 'node:util';
import { describe, it } from 'vitest';
import { never } from '../../support/core.js';
import { capabilities } from '../capabilities.js';
import { commandTests } from '../command.js';
import { exitTest } from '../exit.js';
import { faultTests } from '../faults.js';
import { adapterTests } from './adapter.js';
import { admin } from './admin.js';
import { definitions, policyTests } from './policies.js';
import { storedTests } from './stored.js';
import { rabbitmqIsInstalled, startRabbitmq } from '../servers/rabbitmq.js';
import { storedFormatTest, type RawWriter } from '../stored-format.js';
import { busOn, describeBroker, lifeOfAGroup, uniqueName, until } from '../support.js';
import { tlsTest } from '../tls.js';
import { transportFor } from '../transport-for.js';

const broker = {
  name: 'RabbitMQ',
  missing: rabbitmqIsInstalled() ? undefined : 'rabbitmq-server',
  variable: 'HEADGATE_TEST_RABBITMQ_URL',
  capabilities: capabilities.rabbitmq,
  start: () => startRabbitmq(definitions),
};

describeBroker(broker, (server) => {
  // The broker refuses a declaration whose arguments differ from the queue's.
  const toQueue = (queue: string, body: Buffer, headers = {}) =>
    admin(server, async (channel) => {
      await channel.assertQueue(queue, {
        arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': 2147483647 },
      });
      channel.sendToQueue(queue, body, { headers });
      await channel.waitForConfirms();
    });
  const raw: RawWriter = {
    event: (name, body, { 'content-type': contentType, ...headers } = {}) =>
      admin(server, async (channel) => {
        await channel.assertExchange(name, 'fanout', { durable: true });
        channel.publish(name, '', body, { contentType, headers });
        await channel.waitForConfirms();
      }),
    replayed: (name, group, body) => toQueue(`${name}:${group}`, body),
    deadLetter: (name, group, body, note) =>
      toQueue(`${name}.dead-letters:${group}`, body, { 'headgate-note': note }),
  };

  describe('faults', { concurrent: true }, () => {
    faultTests(server, raw);
    tlsTest(server, (ca) => ({ ca }));
    exitTest(server);
    storedFormatTest(server, raw);
    storedTests(server);

    it('works with the oldest amqplib', (t) =>
      lifeOfAGroup(t, server.url, uniqueName(), { oldestDriver: true }));

    it('works with the longest names that it allows', (t) =>
      lifeOfAGroup(t, server.url, uniqueName().padEnd(90, 'e'), { group: 'é:'.repeat(30) }));

    it('retries an unroutable background publish until a group has joined', async (t) => {
      const name = uniqueName();
      const { bus, warnings, events, acknowledged } = busOn(
        t,
        transportFor(server.url, name, { group: name }),
      );
      await t.expect(bus.publish('awaited', 1)).rejects.toThrow(/unroutable, because no group has joined/);
      await bus.publish('background', 2, { background: true });
      await until(() => warnings.some(({ code }) => code === 'send-failed'));
      await bus.start();
      await acknowledged(1);
      t.expect(events).toMatchObject([{ topic: 'background' }]);
    });

    it('declares its queue and exchange again after they are deleted', async (t) => {
      const name = uniqueName();
      const { bus, warnings, acknowledged } = busOn(t, transportFor(server.url, name, { group: name }));
      await bus.start();
      await admin(server, async (channel) => {
        await channel.deleteExchange(name);
        await channel.deleteQueue(`${name}:${name}`);
      });
      await bus.publish('n', 1, { background: true });
      await acknowledged(1);
      t.expect(warnings[0]).toMatchObject({ code: 'disconnected' });
    });

    it("gives up an event over the broker's own size limit, and sends the next", async (t) => {
      const name = uniqueName();
      const options = { group: name, maxEventBytes: 5_000_000 };
      const { bus, events, warnings, acknowledged } = busOn(t, transportFor(server.url, name, options));
      await bus.start();
      await bus.publish('large', 'x'.repeat(2_000_001), { background: true });
      await bus.publish('small', 1);
      await acknowledged(1);
      t.expect(events[0]).toMatchObject({ topic: 'small' });
      t.expect(warnings.find(({ code }) => code === 'unsent')?.message).toContain('at most 2000000 bytes');
    });

    it('refuses to delete a group that looks empty because a consumer holds its events', async (t) => {
      const name = uniqueName();
      const { bus, transport, events } = busOn(t, transportFor(server.url, name, { group: name }));
      bus.on('n', never);
      await bus.start();
      await bus.publish('n', 1);
      await until(() => events.length === 1);
      await t.expect(transport.deleteGroup()).rejects.toThrow('has consumers');
      await bus.shutdown({ timeoutMs: 0 });
      await until(async () => (await transport.depth()).waiting === 1);
    });

    it('keeps a queue that has events, although a process left it marked as unfinished', async (t) => {
      const name = uniqueName();
      const mark = `${name}.new:${name}`;
      await admin(server, (channel) => channel.assertExchange(mark, 'fanout'));
      await toQueue(
        `${name}:${name}`,
        Buffer.from(JSON.stringify({ specversion: '1.0', id: '1', source: 'test', type: 'n' })),
      );
      const { bus, acknowledged } = busOn(t, transportFor(server.url, name, { group: name }));
      await bus.start();
      await acknowledged(1);
      await t.expect(admin(server, (channel) => channel.checkExchange(mark))).rejects.toThrow('NOT_FOUND');
    });

    it('refuses a queue of another kind at once', async (t) => {
      const name = uniqueName();
      await admin(server, (channel) => channel.assertQueue(`${name}:${name}`));
      const { bus } = busOn(t, transportFor(server.url, name, { group: name }));
      await t.expect(bus.start()).rejects.toMatchObject({ code: 'refused' });
    });

    it('names a wrong virtual host as the cause', async (t) => {
      const { bus, warnings } = busOn(t, transportFor(`${server.url}/absent`, uniqueName()));
      await bus.publish('n', 1, { background: true });
      await until(() => warnings.length > 0);
      t.expect(warnings[0]!.message).toContain('cannot open the virtual host');
    });

    it('refuses a wrong password at once, without showing it', async (t) => {
      const { bus, warnings } = busOn(
        t,
        transportFor(server.url.replace(':guest@', ':s3cret@'), uniqueName()),
      );
      const error = await bus.publish('n', 1).catch((error) => error);
      t.expect(error).toMatchObject({ code: 'refused', message: t.expect.stringContaining('ACCESS') });
      t.expect(inspect([error, warnings], { depth: null })).not.toContain('s3cret');
    });
  });

  adapterTests(server);
  policyTests(server);
  commandTests(server);
});
