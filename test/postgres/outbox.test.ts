import type { BusEvent } from 'headgate';
import { createOutbox } from 'headgate/postgres';
import { redisTransport } from 'headgate/redis';
import { RefusedError } from 'headgate/transport';
import { Redis } from 'ioredis';
import { CompiledQuery, Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startProxy } from '../transports/proxy.js';
import { redisIsInstalled, startRedis } from '../transports/servers/redis.js';
import { fakeBroker, type Sent } from './fake-broker.js';
import {
  busWith,
  NEVER_POLL,
  poolOn,
  range,
  signal,
  tablesOn,
  until,
  useServer,
  withPostgres,
} from './support.js';

describe.skipIf(!withPostgres)('the outbox', () => {
  const server = useServer();

  describe('its tables', () => {
    it('are made once, when many processes migrate at once', async () => {
      const pool = poolOn(server.url, { options: '-c default_transaction_isolation=serializable' });
      await Promise.all(range(8).map(() => createOutbox(pool).migrate()));
      const { rows } = await pool.query('SELECT * FROM headgate.headgate_versions');
      expect(rows).toEqual([{ name: 'outbox', version: 2 }]);
    });

    it('are refused if a later version made them', async () => {
      const { pool, quoted, outbox } = await tablesOn(server.url);
      await pool.query(`UPDATE ${quoted}.headgate_versions SET version = 99`);
      await expect(outbox.migrate()).rejects.toThrow('have version 99');
    });

    it('are asked for by name when they are missing, and the relay waits for them', async () => {
      const { pool, relayTo } = await tablesOn(server.url);
      const outbox = createOutbox<Record<string, any>>(pool, { schema: 'late' });
      await expect(outbox.add(pool, 'a', 1)).rejects.toThrow('call outbox.migrate()');
      await expect(outbox.depth()).rejects.toThrow('call outbox.migrate()');
      const broker = fakeBroker();
      const { warnings } = relayTo({ transport: broker.transport() }, {}, outbox);
      await until(() => warnings.some(({ message }) => message.includes('call outbox.migrate()')));
      await outbox.migrate();
      await outbox.add(pool, 'a', 1);
      await until(() => broker.sent.length === 1);
    });

    it('need only INSERT from a role that adds, and no CREATE from one that relays', async () => {
      const { pool, schema, quoted, relayTo, emptied } = await tablesOn(server.url);
      await pool.query(`
        CREATE ROLE adder LOGIN; CREATE ROLE relayer LOGIN;
        GRANT USAGE ON SCHEMA ${quoted} TO adder, relayer;
        GRANT INSERT ON ${quoted}.outbox TO adder;
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ${quoted} TO relayer`);
      const [adder, relayer] = ['adder', 'relayer'].map((role) =>
        poolOn(server.url.replace('postgres@', `${role}@`)),
      );
      await createOutbox(adder!, { schema }).add(adder!, 'a', 1, { key: 'k' });
      const outbox = createOutbox<Record<string, any>>(relayer!, { schema });
      await outbox.migrate();
      const broker = fakeBroker();
      relayTo({ transport: broker.transport() }, {}, outbox);
      await emptied();
      expect(broker.data()).toEqual([1]);
    });
  });

  describe('add', () => {
    it('refuses what cannot travel, and leaves the transaction usable', async () => {
      const { outbox, begin } = await tablesOn(server.url, { maxEventBytes: 500 });
      const { client, commit } = await begin();
      await expect(outbox.add(client, 'a', { at: new Date() })).rejects.toThrow(
        'data.at is an instance of Date',
      );
      await expect(outbox.add(client, 'a', 'x'.repeat(600))).rejects.toThrow('maxEventBytes');
      await expect(outbox.add(client, '', 1)).rejects.toThrow('topic must be');
      await expect(outbox.add(client, 'a', 1, { deliverAt: new Date('?') })).rejects.toThrow('deliverAt');
      await expect(outbox.add(client, 'a', 1, { delay: 1 } as never)).rejects.toThrow('unknown option');
      await expect(outbox.add('a' as never, 'a', 1)).rejects.toThrow('client must be');
      await outbox.add(client, 'a', 1);
      await commit();
      expect(await outbox.depth()).toMatchObject({ waiting: 1 });
    });

    it('works in a transaction of Kysely', async () => {
      const { pool, outbox } = await tablesOn(server.url);
      const db = new Kysely({ dialect: new PostgresDialect({ pool }) });
      const add = (fail: boolean) =>
        db.transaction().execute(async (trx) => {
          const client = {
            query: (text: string, values: unknown[]) => trx.executeQuery(CompiledQuery.raw(text, values)),
          };
          await outbox.add(client, 'a', 1, { key: 'k' });
          if (fail) throw new Error('declined');
        });
      await add(false);
      await expect(add(true)).rejects.toThrow('declined');
      expect(await outbox.depth()).toMatchObject({ waiting: 1 });
    });

    it('makes no serializable transactions conflict', async () => {
      const { outbox, begin } = await tablesOn(server.url);
      const all = await Promise.all(range(10).map(() => begin('ISOLATION LEVEL SERIALIZABLE')));
      for (const { client } of all) {
        await outbox.add(client, 'a', 1, { key: 'k' });
        await client.query('SET CONSTRAINTS ALL IMMEDIATE');
      }
      await Promise.all(all.map(({ commit }) => commit()));
      expect(await outbox.depth()).toMatchObject({ waiting: 10 });
    });
  });

  describe('cancel and replace', () => {
    const LATER = { deliverAt: new Date('2200-01-01') };

    it('cancel a waiting event of this source, if the transaction commits', async () => {
      const { pool, schema, outbox, begin } = await tablesOn(server.url, { source: 'the shop' });
      await outbox.add(pool, 'remind', 1, { id: 'r', ...LATER });
      expect(await createOutbox(pool, { schema, source: 'other' }).cancel(pool, 'r')).toBe(false);
      const undone = await begin();
      expect(await outbox.cancel(undone.client, 'r')).toBe(true);
      await undone.rollback();
      expect(await outbox.depth()).toMatchObject({ scheduled: 1 });
      expect([await outbox.cancel(pool, 'r'), await outbox.cancel(pool, 'r')]).toEqual([true, false]);
      expect(await outbox.depth()).toMatchObject({ scheduled: 0 });
      await expect(outbox.cancel(pool, '')).rejects.toThrow('id must be');
      await expect(outbox.cancel({ query: async () => [] }, 'r')).rejects.toThrow('object with rows');
      await expect(outbox.add(pool, 'remind', 1, { replace: true })).rejects.toThrow('needs an id');
    });

    it('move an event, which then has the place of its new commit', async () => {
      const { pool, outbox, begin, relayTo, emptied } = await tablesOn(server.url);
      await outbox.add(pool, 'remind', 'first', { id: 'r', ...LATER });
      await outbox.add(pool, 'remind', 'second', { id: 'r', replace: true, ...LATER });
      const { client, commit } = await begin();
      await outbox.add(client, 'remind', 'third', { id: 'r', key: 'k', replace: true });
      await outbox.add(pool, 'a', 'between', { key: 'k' });
      await commit();
      const broker = fakeBroker();
      relayTo({ transport: broker.transport() });
      await emptied();
      expect(broker.data()).toEqual(['between', 'third']);
      expect(await outbox.depth()).toMatchObject({ scheduled: 0 });
    });

    it('leave one event when ten transactions replace it at once', async () => {
      const { pool, outbox } = await tablesOn(server.url);
      await Promise.all(
        range(10).map((n) => outbox.add(pool, 'remind', n, { id: 'r', key: 'k', replace: true })),
      );
      expect(await outbox.depth()).toMatchObject({ waiting: 1 });
    });

    it('leave alone an event that a relay has claimed, also after it was given back', async () => {
      const { pool, outbox, relayTo, emptied } = await tablesOn(server.url);
      await outbox.add(pool, 'remind', 'old', { id: 'r', key: 'k', replace: true });
      const tried = signal();
      const unsure = fakeBroker(() => (tried.resolve(), Promise.reject(new Error('no answer'))));
      const { relay } = relayTo({ transport: unsure.transport({ sendTimeoutMs: 50 }) });
      await tried;
      expect(await outbox.cancel(pool, 'r')).toBe(false);
      await relay.stop();
      expect(await outbox.cancel(pool, 'r')).toBe(false);
      await outbox.add(pool, 'remind', 'new', { id: 'r', key: 'k', replace: true });
      const broker = fakeBroker();
      relayTo({ transport: broker.transport() });
      await emptied();
      expect(broker.data()).toEqual(['old', 'new']);
    });

    it('add an event that an inbox tells from the one that it came too late for', async () => {
      const { pool, outbox, inbox, relayTo, emptied } = await tablesOn(server.url);
      const { bus } = relayTo();
      const handled: BusEvent[] = [];
      bus.on(
        'remind',
        inbox.once('mailer', (event) => handled.push(event)),
      );
      for (const data of ['monday', 'friday']) {
        await outbox.add(pool, 'remind', data, { id: 'r', replace: true });
        await emptied();
      }
      const { id, source, extensions } = handled[1]!;
      await bus.publish('remind', 'a duplicate', { id, source, extensions });
      expect(handled).toMatchObject([
        { id: 'r', data: 'monday' },
        { id: 'r', data: 'friday' },
      ]);
    });

    it('hold up only their own key while their transaction is open', async () => {
      const { pool, outbox, begin, relayTo, emptied } = await tablesOn(server.url);
      for (const n of range(6)) await outbox.add(pool, 'n', n, { id: `${n}`, key: 'k' });
      await outbox.add(pool, 'a', 'due', { id: 'due', deliverAt: 0 });
      await outbox.add(pool, 'a', 'other', { key: 'other' });
      const { client, rollback } = await begin();
      for (const id of ['0', 'due']) await outbox.cancel(client, id);
      const broker = fakeBroker();
      relayTo({ transport: broker.transport() }, { prefetch: 2, pollMs: 50 });
      await until(() => broker.sent.length > 0);
      expect(broker.data()).toEqual(['other']);
      await rollback();
      await emptied();
      expect(broker.data().filter((data) => data !== 'due')).toEqual(['other', ...range(6)]);
      expect(broker.data()).toContain('due');
    });

    it('say truly, in a race with a relay, which events were in time', async () => {
      const { pool, outbox, begin, relayTo, emptied } = await tablesOn(server.url);
      const { client, commit } = await begin();
      for (const n of range(200)) await outbox.add(client, 'n', n, { id: `${n}` });
      await commit();
      const broker = fakeBroker();
      relayTo({ transport: broker.transport() }, { prefetch: 3, pollMs: 50 });
      const cancelled: number[] = [];
      for (const n of range(200)) if (await outbox.cancel(pool, `${n}`)) cancelled.push(n);
      await emptied();
      expect([...cancelled, ...broker.data()].sort((a, b) => a - b)).toEqual(range(200));
    });
  });

  describe('its relay, over a transport', () => {
    it('sends what commits and nothing else, woken by a notice, as it was added', async () => {
      const { outbox, begin, relayTo, emptied } = await tablesOn(server.url, { source: 'shop' });
      const broker = fakeBroker();
      relayTo({ transport: broker.transport({ source: 'relay' }) }, NEVER_POLL);
      const [kept, dropped] = [await begin(), await begin()];
      const text = "'); DROP TABLE outbox; --\0\ud800😀";
      await outbox.add(dropped.client, 'dropped', 1);
      const id = await outbox.add(kept.client, 'kept', { text }, { key: text, extensions: { tenant: 'a' } });
      await dropped.rollback();
      await kept.commit();
      await emptied();
      expect(broker.sent).toMatchObject([
        { type: 'kept', id, source: 'shop', data: { text }, partitionkey: text, tenant: 'a' },
      ]);
    });

    it('polls for a row that came with no notice', async () => {
      const { pool, outbox, relayTo } = await tablesOn(server.url, { notify: false });
      const broker = fakeBroker();
      relayTo({ transport: broker.transport() }, { pollMs: 20 });
      for (const n of range(3)) {
        await outbox.add(pool, 'n', n);
        await until(() => broker.sent.length > n);
      }
    });

    it('does not skip a transaction that commits late', async () => {
      const { pool, outbox, begin, relayTo } = await tablesOn(server.url);
      const broker = fakeBroker();
      relayTo({ transport: broker.transport() }, NEVER_POLL);
      const late = await begin();
      await outbox.add(late.client, 'a', 'late');
      await outbox.add(pool, 'a', 'prompt');
      await until(() => broker.sent.length === 1);
      await late.commit();
      await until(() => broker.sent.length === 2);
      expect(broker.data()).toEqual(['prompt', 'late']);
    });

    it("sends a key's events in the order of their commits, not of their inserts", async () => {
      const { outbox, begin, relayTo, emptied } = await tablesOn(server.url);
      const [first, second] = [await begin(), await begin()];
      await outbox.add(second.client, 'a', 2, { key: 'k' });
      await outbox.add(first.client, 'a', 1, { key: 'k' });
      await outbox.add(second.client, 'a', 3, { key: 'k' });
      await first.commit();
      await second.commit();
      const broker = fakeBroker();
      relayTo({ transport: broker.transport() });
      await emptied();
      expect(broker.data()).toEqual([1, 2, 3]);
    });

    it('keeps that order under immediate constraints, for transactions that lock a row in common', async () => {
      const { pool, quoted, outbox, begin, relayTo, emptied } = await tablesOn(server.url);
      await pool.query(`CREATE TABLE ${quoted}.account AS SELECT 0 AS version`);
      async function change() {
        const { client, commit } = await begin();
        await client.query('SET CONSTRAINTS ALL IMMEDIATE');
        const { rows } = await client.query(`UPDATE ${quoted}.account SET version = version + 1 RETURNING *`);
        await outbox.add(client, 'a', rows[0].version - 1, { key: 'k' });
        await commit();
      }
      await Promise.all(range(10).map(change));
      const broker = fakeBroker();
      relayTo({ transport: broker.transport() });
      await emptied();
      expect(broker.data()).toEqual(range(10));
    });

    it('keeps that order among three relays, while the broker fails some sends', async () => {
      const { addNumbers, relayTo, emptied, outbox } = await tablesOn(server.url);
      let calls = 0;
      const broker = fakeBroker(async () => {
        const call = ++calls;
        for (let turns = call % 3; turns > 0; turns--) await new Promise(setImmediate);
        if (call % 97 === 0) throw new Error('busy');
      });
      const transports = range(3).map(() => broker.transport());
      for (const transport of transports) relayTo({ transport }, { prefetch: 7, pollMs: 50 });
      await addNumbers(600, (n) => `${n % 20}`);
      await emptied();
      const byKey = (a: number, b: number) => (a % 20) - (b % 20);
      expect(broker.data().sort(byKey)).toEqual(range(600).sort(byKey));
      expect(transports.filter((transport) => transport.stats().sent > 0).length).toBeGreaterThan(1);
      expect(await outbox.deadLetters.count()).toBe(0);
    });

    it('holds an event until its time, and lets its key go on', async () => {
      const { pool, outbox, relayTo } = await tablesOn(server.url);
      const times: number[] = [];
      const broker = fakeBroker(() => times.push(Date.now()));
      await outbox.add(pool, 'a', 'next year', { key: 'k', deliverAt: new Date(Date.now() + 3e10) });
      await outbox.add(pool, 'a', 'now', { key: 'k', deliverAt: 0 });
      const deliverAt = Date.now() + 300;
      await outbox.add(pool, 'a', 'soon', { key: 'k', deliverAt });
      relayTo({ transport: broker.transport() }, NEVER_POLL);
      await until(() => broker.sent.length === 2);
      expect(broker.data()).toEqual(['now', 'soon']);
      expect(times[1]).toBeGreaterThanOrEqual(deliverAt);
      expect(await outbox.depth()).toMatchObject({ waiting: 0, scheduled: 1 });
    });

    it.each([
      ['is away', new Error('ECONNREFUSED')],
      ['refuses the password', new RefusedError('WRONGPASS')],
    ])('uses no attempt while the broker %s', async (_, error) => {
      const { addNumbers, outbox, relayTo, emptied } = await tablesOn(server.url);
      const broker = fakeBroker();
      broker.beforeConnect = () => {
        throw error;
      };
      await addNumbers(30, () => 'k');
      const transport = broker.transport({ sendTimeoutMs: 200 });
      const { warnings } = relayTo({ transport }, { maxDeliveries: 1, prefetch: 5 });
      await until(() => transport.stats().unsent >= 3);
      expect(warnings.map(({ code }) => code)).toContain('outbox-stalled');
      broker.beforeConnect = () => {};
      await emptied();
      expect(broker.data()).toEqual(range(30));
      expect(await outbox.deadLetters.count()).toBe(0);
    });

    it.skipIf(!redisIsInstalled())('uses no attempt while Redis denies the user every write', async () => {
      const redis = await startRedis();
      const admin = new Redis(redis.url);
      onTestFinished(() => (admin.disconnect(), redis.stop()));
      await admin.call('ACL', 'SETUSER', 'app', 'on', '>secret', '~*', '+@all', '-xadd');
      const { addNumbers, outbox, relayTo, emptied } = await tablesOn(server.url);
      await addNumbers(3, () => 'k');
      const transport = redisTransport({ url: redis.url.replace('//', '//app:secret@') });
      const { warnings } = relayTo({ transport }, { maxDeliveries: 1 });
      await until(() => warnings.length > 0);
      expect(warnings[0]!.code).toBe('outbox-stalled');
      await admin.call('ACL', 'SETUSER', 'app', '+xadd');
      await emptied();
      expect([await admin.xlen('headgate'), await outbox.deadLetters.count()]).toEqual([3, 0]);
    });

    it('sends other keys past one that the broker keeps failing', async () => {
      const { pool, addNumbers, outbox, relayTo, emptied } = await tablesOn(server.url);
      let failing = true;
      const broker = fakeBroker(({ data }) =>
        failing && data === 0 ? Promise.reject(new Error('full')) : 0,
      );
      await addNumbers(20, () => 'k');
      await outbox.add(pool, 'a', 'other', { key: 'other' });
      relayTo({ transport: broker.transport() }, { prefetch: 5 });
      await until(() => broker.sent.length > 0);
      failing = false;
      await emptied();
      expect(broker.data()).toEqual(['other', ...range(20)]);
    });

    it('makes dead letters of rows that cannot be sent, which can be replayed', async () => {
      const { pool, outbox, quoted, relayTo, emptied } = await tablesOn(server.url);
      let refusing = true;
      const broker = fakeBroker(
        ({ type }) => refusing && type === 'refused' && Promise.reject(new RefusedError('no')),
      );
      await outbox.add(pool, 'large', 'x'.repeat(2000), { key: 'k' });
      const id = await outbox.add(pool, 'refused', 0, { key: 'k' });
      await pool.query(`INSERT INTO ${quoted}.outbox (body) VALUES ('not JSON')`);
      await outbox.add(pool, 'fine', 1, { key: 'k' });
      relayTo(
        { transport: broker.transport({ maxEventBytes: 1000 }) },
        { maxDeliveries: 3, redeliveryDelayMs: 1 },
      );
      await emptied();
      expect(broker.data()).toEqual([1]);
      expect(await outbox.depth()).toMatchObject({ deadLetters: 3 });
      expect(await outbox.deadLetters.list({ topic: 'large' })).toMatchObject([
        { attempts: 3, error: expect.stringContaining('maxEventBytes') },
      ]);

      refusing = false;
      expect(await outbox.deadLetters.replay({ ids: [id] })).toEqual([id]);
      await until(() => broker.sent.length === 2);
      expect(broker.sent[1]).toMatchObject({ id, partitionkey: 'k' });
      expect(await outbox.deadLetters.count()).toBe(2);
    });

    it("leaves room in a small backlog for the application's publishes", async () => {
      const { addNumbers, relayTo, emptied } = await tablesOn(server.url);
      const open = signal();
      const broker = fakeBroker(({ type }) => type === 'n' && open);
      await addNumbers(50);
      const { bus } = relayTo({ transport: broker.transport(), maxBacklog: 10 });
      await until(() => bus.stats().backlog > 0);
      await bus.publish('own', 'own');
      open.resolve();
      await emptied();
      expect(broker.sent).toHaveLength(51);
    });

    it.each(['stop', 'shutdown'])(
      'at %s, finishes the send that has begun and gives back the rest',
      async (how) => {
        const { addNumbers, outbox, relayTo } = await tablesOn(server.url);
        const [begun, open] = [signal(), signal()];
        const broker = fakeBroker(() => (begun.resolve(), open));
        await addNumbers(5, () => 'k');
        const { bus, relay } = relayTo({ transport: broker.transport() });
        await begun;
        expect(await outbox.depth()).toMatchObject({
          waiting: 0,
          unacknowledged: 5,
          oldestAgeMs: expect.any(Number),
        });
        const stopped = how === 'stop' ? relay.stop() : bus.shutdown();
        open.resolve();
        await stopped;
        expect(broker.data()).toEqual([0]);
        expect(await outbox.depth()).toMatchObject({ waiting: 4, unacknowledged: 0 });
      },
    );

    it.each(['fail', 'silence'] as const)(
      'takes over from a relay whose connection meets a %s',
      async (fault) => {
        const { addNumbers, schema, relayTo, emptied } = await tablesOn(server.url, { source: 'shop' });
        const proxy = await startProxy(server.url);
        onTestFinished(() => proxy.stop());
        const begun = signal<Sent>();
        const stuck = fakeBroker((event) => (begun.resolve(event), signal()));
        await addNumbers(5, () => 'k');
        const far = createOutbox<Record<string, any>>(poolOn(proxy.url), { schema });
        const claimIdleMs = fault === 'fail' ? 3_600_000 : 2000;
        relayTo({ transport: stuck.transport({ sendTimeoutMs: 3_600_000 }) }, { claimIdleMs }, far);
        const { id, source, time } = await begun;

        const broker = fakeBroker();
        relayTo({ transport: broker.transport({ source: 'other' }) }, { pollMs: 20 });
        proxy[fault]();
        await emptied();
        expect(broker.data()).toEqual(range(5));
        expect(broker.sent[0]).toMatchObject({ id, source, time });
      },
    );

    it('goes on after a crash of the database, and repeats at most its last rows, in order', async () => {
      const { pool, outbox, relayTo, emptied } = await tablesOn(server.url);
      const broker = fakeBroker();
      const { warnings } = relayTo({ transport: broker.transport() }, NEVER_POLL);
      const add = (data: string, client = pool) => outbox.add(client, 'a', data, { key: 'k', id: data });
      await add('first');
      await emptied();
      // This commit also takes the deletion of the first row to the disk.
      await add('last');
      await emptied();
      await server.restart();
      await until(() => warnings.some(({ code }) => code === 'outbox-unreachable'));
      await add('after', poolOn(server.url));
      await until(() => broker.data().includes('after'));
      expect(broker.sent.map(({ id }) => id).join()).toMatch(/^first,(last,){1,2}after$/);
    });

    it('does not let a silent database hold up the shutdown', async () => {
      const { addNumbers, schema, relayTo } = await tablesOn(server.url);
      const proxy = await startProxy(server.url);
      onTestFinished(() => proxy.stop());
      const broker = fakeBroker(() => proxy.silence());
      await addNumbers(1);
      const far = createOutbox<Record<string, any>>(poolOn(proxy.url), { schema });
      const { bus, warnings } = relayTo({ transport: broker.transport() }, NEVER_POLL, far);
      await until(() => broker.sent.length > 0);
      vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
      onTestFinished(() => void vi.useRealTimers());
      const shutdown = bus.shutdown();
      await vi.advanceTimersByTimeAsync(5001);
      await shutdown;
      vi.useRealTimers();
      await until(() => warnings.length > 0);
      expect(warnings).toMatchObject([{ message: expect.stringContaining('may be sent again') }]);
    });

    it('stops at once while it waits for a connection', async () => {
      const { schema } = await tablesOn(server.url);
      const pool = poolOn(server.url, { max: 2 });
      const taken = [await pool.connect(), await pool.connect()];
      const { bus } = busWith({ transport: fakeBroker().transport() });
      await createOutbox(pool, { schema }).relay(bus).stop();
      for (const client of taken) client.release();
      await until(() => pool.idleCount === 2);
    });
  });
});

it('the outbox checks its arguments', async () => {
  const pool = new pg.Pool({ max: 1 });
  const { bus } = busWith();
  expect(() => createOutbox('postgres://a:secret@db' as never)).toThrow(/pg.Pool; got a string$/);
  expect(() => createOutbox(new pg.Client() as never)).toThrow('pool must be a pg.Pool');
  expect(() => createOutbox(pool, { schema: 'é'.repeat(32) })).toThrow('1 to 63 bytes');
  expect(() => createOutbox(pool).relay({} as never)).toThrow('createBus');
  expect(() => createOutbox(pool).relay(bus, { prefetch: 0 })).toThrow('prefetch must be');
  expect(() => createOutbox(pool).relay(bus, { group: 'a' } as never)).toThrow("unknown option 'group'");
  expect(() => createOutbox(pool).relay(bus)).toThrow('max must be 2 or more');
  await bus.shutdown();
  expect(() => createOutbox(new pg.Pool()).relay(bus)).toThrow('shut down');
});
