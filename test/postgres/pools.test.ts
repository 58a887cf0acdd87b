import { createInbox, createOutbox } from 'headgate/postgres';
import type pg from 'pg';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startProxy } from '../transports/proxy.js';
import { pgBouncerIsInstalled, startPgBouncer } from './server.js';
import {
  available,
  busWith,
  poolOn,
  range,
  signal,
  tablesOn,
  until,
  useServer,
  withPostgres,
} from './support.js';

const withPgBouncer = withPostgres && available(pgBouncerIsInstalled(), 'pgbouncer');

describe.skipIf(!withPostgres)('the inbox, as it is really run', () => {
  const server = useServer();

  /** `admin` is the test's own pool, and `pool` the application's. */
  async function scene(options: pg.PoolConfig = {}, url = server.url) {
    const { pool: admin, schema, quoted } = await tablesOn(server.url);
    await admin.query(`CREATE TABLE ${quoted}.effects (value integer)`);
    const pool = poolOn(url, options);
    let mostConnections = 0;
    pool.on('acquire', () => (mostConnections = Math.max(mostConnections, pool.totalCount)));
    const { bus } = busWith();
    return {
      admin,
      schema,
      quoted,
      pool,
      bus,
      inbox: createInbox(pool, { schema }),
      mostConnections: () => mostConnections,
      publishAll: (topic: string, count: number) =>
        Promise.all(range(count).map((n) => bus.publish(topic, n))),
      act: (tx: Pick<pg.Pool, 'query'>, value: number) =>
        tx.query(`INSERT INTO ${quoted}.effects VALUES ($1)`, [value]),
      effects: async () =>
        (await admin.query(`SELECT value FROM ${quoted}.effects ORDER BY 1`)).rows.map(({ value }) => value),
      someoneWaits: () =>
        until(async () => (await admin.query('SELECT FROM pg_locks WHERE NOT granted')).rowCount),
    };
  }

  describe('with more handlers than connections', () => {
    it('lets each use the pool too, beside a relay, within the pool’s size', async () => {
      const { pool, schema, bus, inbox, act, effects, publishAll, mostConnections } = await scene();
      const relay = createOutbox(pool, { schema }).relay(bus);
      onTestFinished(relay.stop);
      for (const name of range(12))
        bus.on(
          'a',
          inbox.once(`${name}`, ({ data }) => act(pool, data)),
        );
      await publishAll('a', 30);
      expect(await effects()).toHaveLength(12 * 30);
      expect(mostConnections()).toBeLessThanOrEqual(10);
    });

    it('lets each await another listener of the inbox, within the pool’s size', async () => {
      const { pool, bus, inbox, act, effects, publishAll, mostConnections } = await scene();
      bus.on(
        'a',
        inbox.once('outer', ({ data }, ctx) => ctx.publish('b', data)),
      );
      bus.on(
        'b',
        inbox.once('inner', ({ data }) => act(pool, data)),
      );
      await publishAll('a', 100);
      expect(await effects()).toEqual(range(100));
      expect(mostConnections()).toBeLessThanOrEqual(10);
    });

    it.each([1, 3])(
      'finishes chains that are deeper than a pool of %i, and restores its size',
      async (max) => {
        const { pool, bus, inbox, act, effects, mostConnections } = await scene({ max });
        bus.on(
          'a',
          inbox.once('down', ({ data }) => (data > 0 ? bus.publish('a', data - 1) : act(pool, 0))),
        );
        await Promise.all(range(20).map(() => bus.publish('a', 4)));
        expect(await effects()).toHaveLength(20);
        expect(mostConnections()).toBeLessThanOrEqual(6);
        expect(pool.options.max).toBe(max);
      },
    );

    it('lets a handler await a line whose head waits for a connection', async () => {
      const { bus, inbox, act, effects } = await scene({ max: 2 });
      const [begun, open] = [signal(), signal()];
      bus.on(
        'a',
        inbox.once('outer', (_, ctx) => (begun.resolve(), open.then(() => ctx.publish('b', 2)))),
      );
      bus.on(
        'b',
        inbox.once('inner', ({ data }, _, tx) => act(tx, data)),
        { mode: 'queued' },
      );
      const outer = bus.publish('a', 0);
      await begun;
      const head = bus.publish('b', 1);
      open.resolve();
      await Promise.all([outer, head]);
      expect(await effects()).toEqual([1, 2]);
    });

    it.for(['directly', 'through PgBouncer'])(
      'stops the statements of those that time out, %s',
      async (how, { skip }) => {
        skip(how !== 'directly' && !withPgBouncer);
        const pooler = how === 'directly' ? undefined : await startPgBouncer(server.url);
        onTestFinished(() => pooler?.stop());
        const { admin, quoted, bus, inbox, act } = await scene({ max: 5 }, pooler?.url);
        const locker = await admin.connect();
        onTestFinished(() => locker.release(true));
        await locker.query(`BEGIN; LOCK ${quoted}.effects`);
        const blocked = async () => (await admin.query('SELECT FROM pg_locks WHERE NOT granted')).rowCount!;
        let [begun, most] = [0, 0];
        bus.on(
          'a',
          inbox.once('billing', (_event, _, tx) => (begun++, act(tx, 1))),
          { timeoutMs: 250 },
        );
        while (begun < 15) {
          const published = Promise.all(range(10).map(() => bus.publish('a', 1)));
          most = Math.max(most, await blocked());
          await published;
          most = Math.max(most, await blocked());
        }
        expect(most).toBeLessThanOrEqual(8);
        await until(async () => (await blocked()) === 0);
      },
    );
  });

  describe('when a transaction falls idle', () => {
    it('takes over from a host that has vanished, and waits on for one that lives', async () => {
      const { admin, schema, bus, inbox, act, effects } = await scene();
      const proxy = await startProxy(server.url);
      const [farPool, livePool] = [poolOn(proxy.url), poolOn(server.url)];
      onTestFinished(() => proxy.stop());
      const [far, live, open] = [busWith().bus, busWith().bus, signal()];
      let begun = 0;
      const hold = async ({ data }, _, tx) => (await act(tx, data), begun++, open);
      live.on('a', createInbox(livePool, { schema }).once('billing', hold));
      far.on('a', createInbox(farPool, { schema }).once('billing', hold));
      const slow = live.publish('a', 100, { id: 'slow' });
      await until(() => begun === 1);
      for (const n of range(8)) void far.publish('a', n, { id: `${n}` });
      await until(() => begun === 9);
      proxy.silence();

      bus.on(
        'a',
        inbox.once('billing', ({ data }, _, tx) => act(tx, data)),
        { concurrency: 8 },
      );
      const duplicate = bus.publish('a', -1, { id: 'slow' });
      const began = (await admin.query('SELECT now()::text')).rows[0].now;
      await Promise.all(range(28).map((n) => bus.publish('a', n, { id: `${n}` })));
      const { rows } = await admin.query("SELECT now() - $1 < interval '18 s' AS early", [began]);
      expect(rows, 'it did not wait for the server’s own limit').toEqual([{ early: true }]);
      open.resolve();
      expect([(await slow).errors, (await duplicate).errors]).toEqual([[], []]);
      expect(await effects()).toEqual([...range(28), 100]);
    });

    it('has the server end it after 20 s of silence, and commits durably, for that transaction alone', async () => {
      const { pool, bus, inbox } = await scene({ max: 1, options: '-c synchronous_commit=off' });
      const show = async (on: Pick<pg.Pool, 'query'>) =>
        (
          await on.query(
            "SELECT current_setting('idle_in_transaction_session_timeout') AS idle, current_setting('synchronous_commit') AS sync",
          )
        ).rows[0];
      const within = signal<unknown>();
      bus.on(
        'a',
        inbox.once('billing', (_event, _, tx) => show(tx).then(within.resolve)),
      );
      await bus.publish('a', 1);
      expect([await within, await show(pool)]).toEqual([
        { idle: '20s', sync: 'on' },
        { idle: '0', sync: 'off' },
      ]);
    });

    it('sends a heartbeat for as long as the handler lives', async () => {
      const { admin, bus, inbox, act, effects } = await scene();
      const beats = new Set();
      const heard = async () => {
        const { rows } = await admin.query(
          "SELECT query_start::text FROM pg_stat_activity WHERE query = '-- still working' AND xact_start IS NOT NULL",
        );
        for (const { query_start: time } of rows) beats.add(time);
        return beats.size >= 2;
      };
      bus.on(
        'a',
        inbox.once('billing', (_event, _, tx) => until(heard).then(() => act(tx, 1))),
      );
      await bus.publish('a', 1);
      expect(await effects()).toEqual([1]);
    });

    it('fails with the server’s own error if the server ends it', async () => {
      const { pool, bus, inbox, act } = await scene({ idle_in_transaction_session_timeout: 300 });
      const removed = signal();
      pool.on('remove', () => removed.resolve());
      bus.on(
        'a',
        inbox.once('writes', (_event, _, tx) => removed.then(() => act(tx, 1))),
      );
      const { errors } = await bus.publish('a', 1);
      expect(errors).toMatchObject([{ error: { code: '25P03' } }]);
    });
  });

  describe('above read committed', () => {
    it.each(['repeatable\\ read', 'serializable'])(
      'skips a duplicate that comes at the same time, under %s',
      async (level) => {
        const { bus, inbox, act, effects, someoneWaits } = await scene({
          options: `-c default_transaction_isolation=${level}`,
        });
        bus.on(
          'a',
          inbox.once('billing', ({ data }, _, tx) => someoneWaits().then(() => act(tx, data))),
        );
        const receipts = await Promise.all(range(3).map(() => bus.publish('a', 1, { id: 'same' })));
        expect(receipts.flatMap(({ errors }) => errors)).toEqual([]);
        expect(await effects()).toEqual([1]);
      },
    );

    it('lets a handler choose its level, and does not repeat one that fails to serialize', async () => {
      const { bus, inbox } = await scene();
      const levels: string[] = [];
      const handler = vi.fn(async (_event, _, tx) => {
        levels.push((await tx.query('SHOW transaction_isolation')).rows[0].transaction_isolation);
        await tx.query('DO $$ BEGIN RAISE serialization_failure; END $$');
      });
      bus.on('a', inbox.once('billing', handler, { isolation: 'serializable' }));
      expect((await bus.publish('a', 1)).errors).toMatchObject([{ error: { code: '40001' } }]);
      expect(levels).toEqual(['serializable']);
      expect(() => inbox.once('b', handler, { isolation: 'none' as never })).toThrow('isolation must be');
    });
  });
});
