import { inspect } from 'node:util';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, it, vi } from 'vitest';
import { never } from '../../support/core.js';
import { backlogTest } from '../backlog.js';
import { capabilities } from '../capabilities.js';
import { commandTests, flagTests } from '../command.js';
import { exitTest } from '../exit.js';
import { faultTests } from '../faults.js';
import { queueTests } from './queues.js';
import { rightsTests } from './rights.js';
import { sentinelTests } from './sentinel.js';
import { storedTests } from './stored.js';
import { trimTests } from './trim.js';
import { redisIsInstalled, startRedis } from '../servers/redis.js';
import { storedFormatTest, type RawWriter } from '../stored-format.js';
import { busOn, describeBroker, lifeOfAGroup, proxyTo, uniqueName, until } from '../support.js';
import { tlsTest } from '../tls.js';
import { transportFor } from '../transport-for.js';

// Most of the time goes on waiting for leases to run out.
vi.setConfig({ maxConcurrency: 20 });

const broker = {
  name: 'Redis',
  missing: redisIsInstalled() ? undefined : 'redis-server',
  variable: 'HEADGATE_TEST_REDIS_URL',
  capabilities: capabilities.redis,
  start: () => startRedis({ durable: true }),
};

describeBroker(broker, (server) => {
  let admin: Redis;
  beforeAll(() => void (admin = new Redis(server.url).on('error', () => {})));
  afterAll(() => admin.disconnect());
  const pending = async (name: string, group = name) => (await admin.xpending(name, group))[0] as number;
  const raw: RawWriter = {
    event: (name, body, headers = {}) =>
      admin.xadd(name, '*', 'event', body, ...Object.entries(headers).flat()),
    replayed: (name, group, body) => admin.xadd(name, '*', 'event', body, 'group', group),
    deadLetter: (name, group, body, note) =>
      admin.xadd(`${name}:dead-letters:${group}`, '*', 'event', body, 'note', note),
  };

  describe('faults', { concurrent: true }, () => {
    faultTests(server, raw);
    tlsTest(server, (ca) => ({ tls: { ca } }));
    exitTest(server);
    storedFormatTest(server, raw);
    rightsTests(server, () => admin);
    sentinelTests();
    storedTests(server, () => admin);
    trimTests(server, () => admin);
    queueTests(
      server,
      () => admin,
      5,
      () => 1,
    );

    it('works with the oldest ioredis', (t) =>
      lifeOfAGroup(t, server.url, uniqueName(), { oldestDriver: true }));

    it('publishes during a blocking read, without waiting for it', async (t) => {
      const name = uniqueName();
      const driver = { connectionName: name };
      const { bus, acknowledged } = busOn(t, transportFor(server.url, name, { group: name, driver }));
      const clients = async () =>
        ((await admin.client('LIST')) as string).split('\n').filter((line) => line.includes(name));
      await bus.start();
      await until(async () => (await clients()).some((line) => /flags=b/.test(line)));
      await bus.publish('job', 1);
      await acknowledged(1);
      // The socket that blocks has only ever read, and the other has never blocked.
      const reads = (await clients()).map((line) => /cmd=xreadgroup/.test(line));
      t.expect(reads.map(String).sort()).toEqual(['false', 'true']);
    });

    it('leaves a message with a live handler that outlasts claimIdleMs, even during a drain', async (t) => {
      const name = uniqueName();
      const options = { group: name, claimIdleMs: 3000, prefetch: 1 };
      const [slow, eager] = [0, 1].map(() => busOn(t, transportFor(server.url, name, options)));
      slow!.bus.on('*', (_event, ctx) => ctx.sleep(2.5 * options.claimIdleMs));
      await slow!.bus.start();
      await slow!.bus.publish('job', 1);
      await until(() => slow!.events.length === 1);
      await eager!.bus.start();
      t.expect(await slow!.bus.shutdown()).toEqual({ drained: true, cancelled: 0 });
      t.expect([slow!.events.length, eager!.events.length, await pending(name)]).toEqual([1, 0, 0]);
    });

    it('gives up its messages when it is cut off for claimIdleMs, and another takes them over', async (t) => {
      const name = uniqueName();
      const proxy = await proxyTo(t, server.url);
      const options = { group: name, claimIdleMs: 2000, driver: { socketTimeout: 600_000 } };
      const gone = busOn(t, transportFor(proxy.url, name, options));
      gone.bus.on('*', never, { name: 'job' });
      await gone.bus.start();
      await Promise.all(Array.from({ length: 30 }, (_, n) => gone.bus.publish('n', n)));
      await until(() => gone.events.length >= 30);
      proxy.silence();
      proxy.refuse();
      await until(() => gone.states.at(-1) === 'reconnecting');

      const heir = busOn(t, transportFor(server.url, name, { group: name, prefetch: 4 }));
      heir.bus.on('*', () => {}, { name: 'job' });
      await heir.bus.start();
      await heir.acknowledged(30);
      t.expect(heir.events).toEqual(gone.events.slice(0, 30));
      await heir.bus.shutdown();
      const consumers = (await admin.xinfo('CONSUMERS', name, name)) as string[][];
      t.expect(['arriving', 'waiting']).toEqual(t.expect.arrayContaining(consumers.map(([, name]) => name)));
    });

    it('notices a silent connection, and recovers an entry that its last read was given', async (t) => {
      const name = uniqueName();
      const proxy = await proxyTo(t, server.url);
      const options = { group: name, prefetch: 1, driver: { socketTimeout: 2000 } };
      const { bus, events, states, acknowledged } = busOn(t, transportFor(proxy.url, name, options));
      let broken = '';
      bus.on('first', async () => {
        broken = ((await admin.xpending(name, name)) as any)[3][0][0];
      });
      await bus.start();
      await bus.publish('first', 1);
      await acknowledged(1);
      proxy.silence();
      await until(() => states.includes('reconnecting'));
      await bus.publish('second', 2);
      await acknowledged(2);

      const late = '{"specversion":"1.0","id":"1","source":"s","type":"late"}';
      await admin
        .multi()
        .xadd(name, '*', 'event', late)
        .xreadgroup('GROUP', name, broken, 'STREAMS', name, '>')
        .exec();
      await until(() => events.some(({ topic }) => topic === 'late'));
      await until(async () => (await pending(name)) === 0);
    });

    it('makes its group again after the stream is deleted', async (t) => {
      const name = uniqueName();
      const { bus, warnings, acknowledged } = busOn(t, transportFor(server.url, name, { group: name }));
      await bus.start();
      await admin.del(name);
      await bus.publish('n', 1);
      await acknowledged(1);
      t.expect(warnings[0]).toMatchObject({ code: 'disconnected' });
    });

    it('keeps an entry without an event field as a dead letter', async (t) => {
      const name = uniqueName();
      await admin.xadd(name, '*', 'colour', 'red');
      const { bus, transport, acknowledged } = busOn(t, transportFor(server.url, name, { group: name }));
      await bus.start();
      await acknowledged(1);
      t.expect(String((await transport.deadLetters.list())[0]!.body)).toBe('["colour","red"]');
    });

    it('lists and replays more dead letters than one page, under a key prefix', async (t) => {
      const name = uniqueName();
      const options = { group: name, maxDeliveries: 1, driver: { keyPrefix: 'app:' } };
      const { bus, transport, acknowledged } = busOn(t, transportFor(server.url, name, options));
      bus.on('n', () => Promise.reject(new Error('no')));
      await bus.start();
      await Promise.all(Array.from({ length: 250 }, (_, n) => bus.publish('n', n)));
      await acknowledged(250);
      // Each fails again at once, and must not be replayed a second time by the same call.
      t.expect(await transport.deadLetters.replay()).toHaveLength(250);
      await acknowledged(500);
      t.expect(await admin.xlen(`app:${name}:dead-letters:${name}`)).toBe(250);
    });

    it('consumes from a server that is out of memory, which frees it', async (t) => {
      const full = await startRedis();
      const own = new Redis(full.url);
      const name = uniqueName();
      t.onTestFinished(async () => {
        own.disconnect();
        await full.stop();
      });
      const publisher = busOn(t, transportFor(full.url, name));
      await own.xgroup('CREATE', name, name, '0', 'MKSTREAM');
      await own.xgroup('CREATECONSUMER', name, name, 'crashed');
      await Promise.all(Array.from({ length: 100 }, () => publisher.bus.publish('n', 'x'.repeat(100_000))));
      await own.config('SET', 'maxmemory', '5mb');
      await t.expect(publisher.bus.publish('refused', 1)).rejects.toThrow(/OOM/);

      const member = (more = {}) => busOn(t, transportFor(full.url, name, { group: name, ...more }));
      const first = member({ prefetch: 1 });
      first.bus.on('n', (_event, ctx) => ctx.sleep(300).then(() => Promise.reject(new Error('later'))));
      await first.bus.start();
      await until(() => first.events.length >= 2);
      await first.bus.shutdown({ timeoutMs: 0 });
      t.expect(first.warnings).toEqual([]);

      const second = member({ claimIdleMs: 600_000 });
      second.bus.on('n', () => {});
      await second.bus.start();
      await publisher.bus.publish('accepted', 1, { background: true });
      await second.acknowledged(101);
      t.expect(second.warnings).toEqual([]);
    });

    it('refuses a key of another type at once', async (t) => {
      const name = uniqueName();
      await admin.set(name, 'text');
      const { bus } = busOn(t, transportFor(server.url, name, { group: name }));
      await t.expect(bus.publish('n', 1)).rejects.toMatchObject({ code: 'refused' });
      await t.expect(bus.start()).rejects.toThrow(/WRONGTYPE/);
    });

    it('takes a password from the URL, and refuses a wrong one at once without showing it', async (t) => {
      const name = uniqueName();
      await admin.call('ACL', 'SETUSER', name, 'on', '>p@ss/word', '~*', '+@all');
      const as = (password: string) =>
        busOn(t, transportFor(server.url.replace('//', `//${name}:${password}@`), name, { group: name }));
      await as('p%40ss%2Fword').bus.start();
      const { bus, warnings } = as('s3cret');
      const error = await bus.start().catch((error) => error);
      t.expect(error).toMatchObject({ code: 'refused', message: t.expect.stringContaining('WRONGPASS') });
      t.expect(inspect([error, warnings], { depth: null })).not.toContain('s3cret');
    });
  });

  commandTests(server);
  flagTests(server);
  backlogTest(server, 20_000, pending);
});
