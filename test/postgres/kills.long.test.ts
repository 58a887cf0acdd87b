import * as fc from 'fast-check';
import { createOutbox } from 'headgate/postgres';
import { redisTransport } from 'headgate/redis';
import { expect, it, vi } from 'vitest';
import { freePort } from '../transports/servers/process.js';
import { place, startService, withServers } from './order-service.js';
import { range, until } from './support.js';

const [orders, kills] = [5000, 120];
/** It picks the moments of the kills. */
const seed = Number(process.env.HEADGATE_SEED ?? Math.floor(Math.random() * 2 ** 31));

it.skipIf(!withServers)(
  `the order example charges each of ${orders} orders once, through ${kills} kills and a crash of each server`,
  async () => {
    process.stdout.write(`HEADGATE_SEED=${seed}\n`);
    const { postgres, redis, pool, start } = await startService();
    const PORT = `${await freePort()}`;
    const startOne = (role: string) => start(role, role === 'api' ? { PORT } : {});
    const processes = ['api', 'relay', 'billing', 'mailer', 'relay', 'billing'].map(startOne);
    await Promise.all(processes.map(({ url }) => url));

    // Every tenth order is over the limit. Some clients give up at a failure, and never learn its outcome.
    const answers = new Map<string, number>();
    async function order(n: number) {
      const body = {
        id: `order-${n}`,
        customer: `customer-${n % 50}`,
        cents: n % 10 === 0 ? 60_000 : 100 + n,
      };
      const isFinal = async () => {
        const status = await place(`http://127.0.0.1:${PORT}`, body);
        answers.set(body.id, status);
        return status === 201 || status === 402 || n % 20 === 1;
      };
      await until(isFinal);
    }

    const perKill = Math.ceil(orders / kills);
    const moments = fc.sample(fc.nat(perKill - 1), { numRuns: kills, seed, unbiased: true });
    const progress = { api: 'orders', relay: 'orders', billing: 'charges', mailer: 'mails' };
    const count = (table: string) =>
      pool.query(`SELECT FROM ${table}`).then(
        ({ rowCount }) => rowCount!,
        () => 0,
      );
    for (const round of range(kills)) {
      const place = round % processes.length;
      const victim = processes[place]!;
      const table = progress[victim.role];
      const before = await count(table);
      const numbers = range(perKill).map((n) => round * perKill + n);
      const placed = Promise.all(numbers.filter((n) => n < orders).map(order));

      // The kill comes while this round's orders pass through the victim.
      const isBusy = async () => (await count(table)) > before + moments[round]! / 2;
      await vi.waitUntil(isBusy, { timeout: 2000, interval: 1 }).catch(() => {});
      expect(await victim.end('SIGKILL'), `${victim.role} had ended by itself`).toBeNull();
      processes[place] = startOne(victim.role);
      if (round === Math.floor(kills / 3)) await redis.restart();
      if (round === Math.floor((2 * kills) / 3)) await postgres.restart();
      await Promise.all([placed, processes[place].url]);
    }

    // Billing adds to the outbox before it acknowledges, so these are read in the order of the flow, twice over.
    const outbox = createOutbox(pool);
    const groups = ['billing', 'mailer'].map((group) =>
      redisTransport({ url: redis.url, stream: 'orders', group }),
    );
    const isQuiet = async () => {
      for (const queue of [outbox, ...groups, outbox, ...groups]) {
        const { waiting, unacknowledged, retrying, deadLetters } = await queue.depth();
        if (deadLetters) throw new Error(`There are ${deadLetters} dead letters`);
        if (waiting || unacknowledged || retrying) return false;
      }
      return true;
    };
    await vi.waitUntil(isQuiet, { timeout: 180_000, interval: 200 });

    const ids = async (query: string) => (await pool.query(query)).rows.map(({ id }) => id as string).sort();
    const committed = await ids('SELECT id FROM orders');
    const answered = (status: number) => [...answers.keys()].filter((id) => answers.get(id) === status);
    expect(await ids('SELECT order_id AS id FROM charges')).toEqual(committed);
    expect(await ids("SELECT split_part(text, ' for ', 2) AS id FROM mails")).toEqual(committed);
    const isCommitted = new Set(committed);
    expect(answered(201).filter((id) => !isCommitted.has(id))).toEqual([]);
    expect(answered(402).filter((id) => isCommitted.has(id))).toEqual([]);
    expect(answered(402)).toHaveLength(orders / 10);
    expect(await Promise.all(processes.map(({ end }) => end('SIGTERM')))).toEqual(processes.map(() => 0));
    process.stdout.write(
      `${committed.length} of ${orders} orders committed, each with one charge and one mail\n`,
    );
  },
  orders * 500,
);
