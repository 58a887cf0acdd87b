import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { createOutbox } from 'headgate/postgres';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startProxy } from '../transports/proxy.js';
import { fakeBroker } from './fake-broker.js';
import { pgBouncerIsInstalled, startPgBouncer } from './server.js';
import { available, poolOn, range, signal, tablesOn, until, useServer, withPostgres } from './support.js';

/** Stands before the test's server. `serve` gets each client, and a way to reach the server. */
async function linkTo(target: string, serve: (client: Socket, reach: () => Socket) => void) {
  const url = new URL(target);
  const port = Number(url.port);
  const sockets: Socket[] = [];
  const kept = (socket: Socket) => (sockets.push(socket), socket.setNoDelay().on('error', () => {}));
  const link = createServer((client) => serve(kept(client), () => kept(connect(port, '127.0.0.1'))));
  await once(link.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => (link.close(), sockets.forEach((socket) => socket.destroy())));
  url.port = `${(link.address() as AddressInfo).port}`;
  return url.href;
}

const outboxAt = (url: string, schema: string, max = 10) =>
  createOutbox<Record<string, any>>(poolOn(url, { max }), { schema });

describe.skipIf(!withPostgres)('the relay, as it is really run', () => {
  // Left to itself, the server writes out a commit that did not wait only after 10 s.
  const server = useServer({
    settings: ['wal_writer_delay=10s', 'bgwriter_lru_maxpages=0', 'autovacuum=off'],
  });

  it.each(['a transport', 'listeners'])(
    'warns and recovers when its connections get no answer, with %s',
    async (to) => {
      const { schema, addNumbers, relayTo, emptied } = await tablesOn(server.url);
      let accepted = 0;
      // That is more attempts than the pool has places, so each must be ended.
      const url = await linkTo(
        server.url,
        (client, reach) => ++accepted > 2 && client.pipe(reach()).pipe(client),
      );
      await addNumbers(3);
      const transport = to === 'listeners' ? undefined : fakeBroker().transport();
      const { bus, warnings } = relayTo(
        { transport },
        { claimIdleMs: 700, pollMs: 50 },
        outboxAt(url, schema, 2),
      );
      if (!transport) bus.on('n', () => {});
      await emptied();
      expect(warnings[0]).toMatchObject({
        code: expect.stringContaining('unreachable'),
        message: expect.stringContaining('timeout'),
      });
    },
  );

  it('claims no more bytes than a slow link carries in time', async () => {
    const { schema, outbox, begin, relayTo, emptied } = await tablesOn(server.url);
    // At 2 MB a second, one claim of all the rows would outlast `claimIdleMs`.
    const url = await linkTo(server.url, (client, reach) => {
      const upstream = client.pipe(reach());
      upstream.on('data', (chunk) => {
        client.write(chunk);
        if (chunk.length > 2000) setTimeout(() => upstream.resume(), (upstream.pause(), chunk.length / 2000));
      });
    });
    const { client, commit } = await begin();
    for (const _ of range(500)) await outbox.add(client, 'a', 'x'.repeat(10_000));
    await commit();
    const broker = fakeBroker();
    relayTo({ transport: broker.transport() }, { claimIdleMs: 2000 }, outboxAt(url, schema));
    await emptied();
    expect(new Set(broker.sent.map(({ id }) => id)).size).toBe(500);
  });

  it('sends nothing that a crash of the server undoes', async () => {
    const { pool, schema, quoted, relayTo } = await tablesOn(server.url);
    await pool.query(`CREATE TABLE ${quoted}.orders (id integer)`);
    const hasty = poolOn(server.url, { options: '-c synchronous_commit=off' });
    const outbox = createOutbox<Record<string, any>>(hasty, { schema });
    const client = await hasty.connect();
    for (const n of range(5)) {
      await client.query(`BEGIN; INSERT INTO ${quoted}.orders VALUES (${n})`);
      await outbox.add(client, 'placed', n);
      await client.query('COMMIT');
    }
    client.release();
    const [begun, open] = [signal(), signal()];
    relayTo({ transport: fakeBroker(() => (begun.resolve(), open)).transport() }, {}, outbox);
    await begun;
    await server.restart();
    open.resolve();
    expect((await poolOn(server.url).query(`SELECT FROM ${quoted}.orders`)).rowCount).toBe(5);
  });

  describe.skipIf(!withPostgres || !available(pgBouncerIsInstalled(), 'pgbouncer'))(
    'behind PgBouncer',
    () => {
      async function pooler() {
        const { url, stop } = await startPgBouncer(server.url);
        onTestFinished(stop);
        return url;
      }

      it("keeps a key with one relay, while the server's processes come and go", async () => {
        const { pool, schema, quoted, addNumbers, relayTo, emptied } = await tablesOn(server.url);
        const url = await pooler();
        const renewals = async () =>
          (await pool.query(`SELECT expires_at::text FROM ${quoted}.outbox_relays`)).rows.map(
            ({ expires_at: time }) => time,
          );
        const runs: string[] = [];
        async function handle({ data }) {
          runs.push(`begin ${data}`);
          // Each relay looks for dead ones a few times meanwhile.
          const seen = new Set();
          if (data % 20 === 0)
            await until(async () => ((await renewals()).forEach((time) => seen.add(time)), seen.size > 8));
          runs.push(`end ${data}`);
        }
        const relays = range(2).map(() => relayTo({}, { pollMs: 20 }, outboxAt(url, schema)));
        for (const { bus } of relays) bus.on('n', handle, { mode: 'queued' });
        await addNumbers(40, () => 'k');
        await emptied();
        expect(runs).toEqual(range(40).flatMap((n) => [`begin ${n}`, `end ${n}`]));
        expect(relays.flatMap(({ warnings }) => warnings)).toEqual([]);
      });

      it('finds new rows with no notice', async () => {
        const { pool, schema, outbox, relayTo } = await tablesOn(server.url);
        const broker = fakeBroker();
        relayTo({ transport: broker.transport() }, {}, outboxAt(await pooler(), schema));
        for (const n of range(3)) {
          await outbox.add(pool, 'n', n);
          await until(() => broker.sent.length > n);
        }
        expect(broker.data()).toEqual(range(3));
      });

      it('takes its own rows back at once after a lost connection', async () => {
        const { schema, addNumbers, relayTo, emptied } = await tablesOn(server.url);
        const proxy = await startProxy(await pooler());
        onTestFinished(() => proxy.stop());
        const broker = fakeBroker(() => broker.sent.length === 0 && proxy.cut());
        await addNumbers(3, () => 'k');
        relayTo({ transport: broker.transport() }, { claimIdleMs: 3_600_000 }, outboxAt(proxy.url, schema));
        await emptied();
        expect(broker.data().slice(-3)).toEqual(range(3));
      });
    },
  );
});
