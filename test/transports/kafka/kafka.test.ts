import { describe, it, vi } from 'vitest';
import { latch } from '../../support/core.js';
import { backlogTest } from '../backlog.js';
import { capabilities } from '../capabilities.js';
import { commandTests } from '../command.js';
import { exitTest } from '../exit.js';
import { faultTests } from '../faults.js';
import { read, write } from './admin.js';
import { laneTests } from './lanes.js';
import { limitTests } from './limits.js';
import { rightsTests } from './rights.js';
import { storedTests } from './stored.js';
import { kafkaIsMissing, loadKafkaDriver, startKafka } from '../servers/kafka.js';
import { storedFormatTest, type RawWriter } from '../stored-format.js';
import { busOn, describeBroker, proxyTo, uniqueName, unobservedBusOn, until } from '../support.js';
import { tlsTest } from '../tls.js';
import { LEASE_MS, transportFor } from '../transport-for.js';

// Most of the time goes on waiting for rebalances and commits.
vi.setConfig({ maxConcurrency: 20 });

const broker = {
  name: 'Kafka',
  missing: kafkaIsMissing(),
  driverMissing: !loadKafkaDriver(),
  variable: 'HEADGATE_TEST_KAFKA_URL',
  capabilities: capabilities.kafka,
  start: startKafka,
};

describeBroker(broker, (server) => {
  const raw: RawWriter = {
    event: (topic, value, headers) =>
      write(server, [{ topic, value, ...(headers && { key: 'A-1', headers }) }]),
    replayed: (topic, group, value) =>
      write(server, [{ topic, value, headers: { 'headgate-group': group } }]),
    deadLetter: (name, group, value, note) =>
      write(server, [
        { topic: `${name}.dead-letters.${group}`, key: 'a-key', value, headers: { 'headgate-note': note } },
      ]),
  };

  describe('faults', { concurrent: true }, () => {
    faultTests(server, raw);
    tlsTest(server, (ca) => ({ 'security.protocol': 'ssl', 'ssl.ca.pem': ca }), {
      'security.protocol': 'ssl',
    });
    exitTest(server);
    storedFormatTest(server, raw);
    storedTests(server);
    rightsTests(server);

    it('writes the key and the content type where other clients look for them', async (t) => {
      const name = uniqueName();
      await busOn(t, transportFor(server.url, name)).bus.publish('sale', 1, { key: 'customer-7' });
      const [{ key, headers, value }] = await read(server, name, 1);
      t.expect(`${key} ${headers[0]['content-type']}`).toBe('customer-7 application/cloudevents+json');
      t.expect(JSON.parse(value)).toMatchObject({ specversion: '1.0', type: 'sale', data: 1 });
    });

    it('passes properties to the driver, and refuses one that it does not know at once', async (t) => {
      const { bus } = busOn(
        t,
        transportFor(server.url, uniqueName(), { driver: { 'sasl.pasword': 's3cret' } }),
      );
      const error = await bus.publish('n', 1).catch((error) => error);
      t.expect(error).toMatchObject({ code: 'refused', message: t.expect.stringContaining('sasl.pasword') });
      t.expect(error.message).not.toContain('s3cret');
    });

    it('replaces a producer that has had a fatal error', async (t) => {
      const name = uniqueName();
      // A produce reply has the topic, a count of one partition, the partition, and then its error code.
      const prefix = Buffer.from(`${name}\x02\0\0\0`);
      const INVALID_RECORD = 87;
      let failed = false;
      const proxy = await proxyTo(t, server.url, (reply) => {
        const at = reply.indexOf(prefix);
        if (at < 0 || failed) return;
        failed = true;
        reply.writeInt16BE(INVALID_RECORD, at + prefix.length + 1);
      });
      // With this guarantee, any record that fails is fatal.
      const options = { driver: { 'enable.gapless.guarantee': true } };
      const { bus, transport, warnings } = busOn(t, transportFor(proxy.url, name, options));
      await bus.publish('n', 1, { background: true });
      await until(() => transport.stats().sent === 1);
      t.expect(warnings.find(({ code }) => code === 'disconnected')?.message).toMatch(/fatal/i);
    });
  });

  describe('limits and settings', { concurrent: true }, () => limitTests(server, raw));
  describe('the adapter alone', { concurrent: true }, () => laneTests(server));

  describe('slow and dying consumers', { concurrent: true }, () => {
    it('keeps its place in the group while a handler outlasts the session and the poll interval', async (t) => {
      const name = uniqueName();
      const options = { group: name, prefetch: 1, driver: { 'max.poll.interval.ms': LEASE_MS } };
      const { bus, events, warnings, acknowledged } = busOn(t, transportFor(server.url, name, options));
      bus.on('n', ({ data }, ctx) => data === 0 && ctx.sleep(2 * LEASE_MS));
      await bus.start();
      for (let n = 0; n < 20; n++) await bus.publish('n', n, { key: 'key' });
      await acknowledged(20);
      t.expect(events.map(({ data }) => data)).toEqual([...Array(20).keys()]);
      t.expect(warnings).toEqual([]);
    });

    it('stays within prefetch through a rebalance that comes while it is paused', async (t) => {
      const name = uniqueName();
      const [full, joiner] = [0, 1].map(() =>
        unobservedBusOn(t, transportFor(server.url, name, { group: name, prefetch: 2 })),
      );
      const blocked = latch();
      const handled = new Set<number>();
      full!.bus.on('n', ({ data }) => blocked.opened.then(() => handled.add(data)), { name: 'job' });
      joiner!.bus.on('n', ({ data }) => handled.add(data), { name: 'job' });
      await full!.bus.start();
      await Promise.all(Array.from({ length: 100 }, (_, n) => full!.bus.publish('n', n, { key: `${n}` })));
      await until(() => full!.transport.stats().received === 2);
      await joiner!.bus.start();
      await joiner!.acknowledged(1);
      t.expect(full!.transport.stats().received).toBe(2);
      blocked.open();
      await until(() => handled.size === 100);
    });

    it('goes on past an unfinished message', async (t) => {
      const name = uniqueName();
      const member = busOn(t, transportFor(server.url, name, { group: name, prefetch: 3 }));
      const first = latch();
      member.bus.on('n', ({ data }) => data === 0 && first.opened);
      await member.bus.start();
      await write(
        server,
        Array.from({ length: 200 }, (_, data) => ({
          topic: name,
          value: JSON.stringify({ specversion: '1.0', id: `${data}`, source: 's', type: 'n', data }),
        })),
      );
      await member.acknowledged(199);
      await until(async () => (await member.transport.depth()).waiting === 1);
      first.open();
      await member.acknowledged(200);
      t.expect(member.events.map(({ data }) => data)).toEqual([...Array(200).keys()]);
    });

    backlogTest(server, 20_000);
  });

  commandTests(server);
});
