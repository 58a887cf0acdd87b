import { once } from 'node:events';
import { inspect, promisify } from 'node:util';
import { describe, it, vi } from 'vitest';
import { latch } from '../support/core.js';
import { backlogTest } from './backlog.js';
import { capabilities } from './capabilities.js';
import { chaosTest } from './chaos.js';
import { commandTests } from './command.js';
import { exitTest } from './exit.js';
import { faultTests } from './faults.js';
import { limitTests } from './kafka-limits.js';
import { releasedTests } from './released.js';
import { loadKafkaDriver, startKafka } from './servers/kafka.js';
import { storedFormatTest, type RawWriter } from './stored-format.js';
import { busOn, describeBroker, proxyTo, uniqueName, until } from './support.js';
import { tlsTest } from './tls.js';
import { LEASE_MS, transportFor } from './transport-for.js';

const driver = loadKafkaDriver();

// Most of the time goes on waiting for the mock cluster's rebalances.
vi.setConfig({ maxConcurrency: 20 });

const broker = {
  name: 'Kafka',
  missing: driver ? undefined : 'the driver, with scripts/install-kafka-driver.sh',
  driverMissing: !driver,
  variable: 'HEADGATE_TEST_KAFKA_URL',
  capabilities: capabilities.kafka,
  start: startKafka,
};

describeBroker(broker, (server) => {
  const address = () => ({ 'bootstrap.servers': new URL(server.url).host });

  async function write(name: string, body: Buffer, key: string | null = null, headers: object[] = []) {
    const producer = new driver.Producer(address());
    await once(producer.connect({ topic: name }), 'ready');
    producer.produce(name, 0, body, key, Date.now(), undefined, headers);
    await new Promise((done) => producer.disconnect(60_000, done));
  }
  const raw: RawWriter = {
    event: (name, body, headers) =>
      write(
        name,
        body,
        headers && 'A-1',
        Object.entries(headers ?? {}).map(([name, text]) => ({ [name]: text })),
      ),
    replayed: (name, group, body) => write(name, body, null, [{ 'headgate-group': group }]),
    deadLetter: (name, group, body, note) =>
      write(`${name}.dead-letters.${group}`, body, 'a-key', [{ 'headgate-note': note }]),
  };

  describe('faults', { concurrent: true }, () => {
    faultTests(server, raw);
    tlsTest(server, (ca) => ({ 'security.protocol': 'ssl', 'ssl.ca.pem': ca }), {
      'security.protocol': 'ssl',
    });
    exitTest(server);
    storedFormatTest(server, raw);

    it('writes the key and the content type where other clients look for them', async (t) => {
      const name = uniqueName();
      await busOn(t, transportFor(server.url, name)).bus.publish('sale', 1, { key: 'customer-7' });
      const reader = new driver.KafkaConsumer({ ...address(), 'group.id': name });
      await once(reader.connect({ topic: name }), 'ready');
      reader.assign([0, 1, 2, 3].map((partition) => ({ topic: name, partition, offset: 0 })));
      reader.setDefaultConsumeTimeout(0);
      const consume = promisify(reader.consume.bind(reader));
      const { key, headers, value } = (await until(async () => (await consume(1))[0])) as any;
      await new Promise((done) => reader.disconnect(done));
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

    it('is refused when authentication fails, without showing the password', async (t) => {
      // The mock cluster has no SASL, so any login fails.
      const login = {
        'security.protocol': 'sasl_plaintext',
        'sasl.mechanisms': 'PLAIN',
        'sasl.username': 'me',
        'sasl.password': 's3cret',
      };
      const options = { driver: login };
      const { bus, warnings } = busOn(t, transportFor(server.url, uniqueName(), options));
      const error = await bus.publish('n', 1).catch((error) => error);
      t.expect(error).toMatchObject({ code: 'refused', message: t.expect.stringContaining('SASL') });
      t.expect(inspect([error, warnings], { depth: null })).not.toContain('s3cret');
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
        busOn(t, transportFor(server.url, name, { group: name, prefetch: 2 })),
      );
      const blocked = latch();
      full!.bus.on('n', () => blocked.opened);
      await full!.bus.start();
      await Promise.all(Array.from({ length: 100 }, (_, n) => full!.bus.publish('n', n, { key: `${n}` })));
      await until(() => full!.events.length === 2);
      await joiner!.bus.start();
      await joiner!.acknowledged(1);
      t.expect(full!.events).toHaveLength(2);
      blocked.open();
      await until(() => new Set([...full!.events, ...joiner!.events].map(({ data }) => data)).size === 100);
    });

    it('reads no further than prefetch and maxHeld past an unfinished message', async (t) => {
      const name = uniqueName();
      const member = busOn(t, transportFor(server.url, name, { group: name, prefetch: 3 }));
      const first = latch();
      member.bus.on('n', ({ data }) => data === 0 && first.opened);
      await member.bus.start();
      await Promise.all(Array.from({ length: 100 }, (_, n) => member.bus.publish('n', n, { key: 'key' })));
      await member.acknowledged(32);
      await member.bus.publish('n', 100, { key: 'key' });
      t.expect(member.events).toHaveLength(33);
      first.open();
      await member.acknowledged(101);
      t.expect(member.events.map(({ data }) => data)).toEqual([...Array(101).keys()]);
    });

    backlogTest(server, 20_000);
    chaosTest(server);
  });

  releasedTests(server);
  commandTests(server);
});
