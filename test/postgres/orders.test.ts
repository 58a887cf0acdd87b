import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import * as fc from 'fast-check';
import { redisTransport } from 'headgate/redis';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createOutbox } from 'headgate/postgres';
import { startRole, type RoleProcess } from '../../examples/orders/processes.js';
import { startProxy } from '../transports/proxy.js';
import { freePort } from '../transports/servers/process.js';
import { redisIsInstalled, startRedis } from '../transports/servers/redis.js';
import { startPostgres } from './server.js';
import { available, poolOn, range, until, withPostgres } from './support.js';

const root = join(import.meta.dirname, '../..');
const runDemo = (env = {}) =>
  promisify(execFile)(process.execPath, ['--import', 'tsx', 'examples/orders/main.ts'], {
    cwd: root,
    env: { ...process.env, ...env },
  });

/** `npm run test:kills` runs the long form. */
const { orders, kills } = process.env.HEADGATE_LONG
  ? { orders: 5000, kills: 120 }
  : { orders: 400, kills: 12 };

/** The example on servers that survive a crash. It is bundled, so that a process starts quickly. */
async function startService() {
  mkdirSync(join(root, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(root, '.cache/orders-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [outfile, log] = [join(folder, 'main.mjs'), join(folder, 'log')];
  const entryPoints = [join(root, 'examples/orders/service.ts')];
  await build({ entryPoints, outfile, bundle: true, platform: 'node', format: 'esm', packages: 'external' });

  const [postgres, redis] = await Promise.all([
    startPostgres({ durable: true }),
    startRedis({ durable: true }),
  ]);
  onTestFinished(() => Promise.all([postgres.stop(), redis.stop()]).then(() => {}));
  const logFile = openSync(log, 'a');
  const started: RoleProcess[] = [];
  onTestFinished(async (t) => {
    await Promise.all(started.map(({ end }) => end('SIGKILL')));
    if (t.task.result?.state === 'fail') console.error(readFileSync(log, 'utf8').slice(-5000));
  });

  function start(role: string, env = {}) {
    const urls = { DATABASE_URL: postgres.url, REDIS_URL: redis.url };
    started.push(startRole([outfile], role, { ...urls, CLAIM_IDLE_MS: '2000', ...env }, logFile));
    return started.at(-1)!;
  }
  expect(await start('migrate').exited).toBe(0);
  return { postgres, redis, start, pool: poolOn(postgres.url) };
}

const place = (url: string, order: unknown) =>
  fetch(`${url}/orders`, { method: 'POST', body: JSON.stringify(order) }).then(
    async (response) => (await response.text(), response.status),
    () => 0,
  );

it('the order example says what to install', async () => {
  await expect(runDemo({ PATH: '', POSTGRES_BIN: root })).rejects.toThrow('apt install postgresql redis');
});

describe.skipIf(!withPostgres || !available(redisIsInstalled(), 'redis-server'))('the order example', () => {
  it('runs with one command', async () => {
    const { stdout, stderr } = await runDemo();
    expect(stdout).toContain('16 orders placed, 4 declined: 16 charges, 16 mails');
    expect(stderr).toBe('');
  }, 180_000);

  it('takes orders while its broker is away, shows that in probes and metrics, and ends at SIGTERM', async () => {
    const { redis, pool, start } = await startService();
    const proxy = await startProxy(redis.url);
    onTestFinished(() => proxy.stop());
    const [api, relay, billing] = [start('api'), start('relay', { REDIS_URL: proxy.url }), start('billing')];
    const get = async (path: string, { url } = relay) => fetch(`${await url}${path}`);
    const metrics = async (role: RoleProcess) => (await get('/metrics', role)).text();
    await until(async () => (await get('/api/ready')).ok);

    proxy.fail();
    await until(async () => (await get('/api/ready')).status === 503);
    const health = await get('/api/health');
    expect([health.status, await health.json()]).toMatchObject([200, { status: 'degraded' }]);
    expect(await place(await api.url, { id: 'a', customer: 'b', cents: 1 })).toBe(201);
    expect(await place(await api.url, { id: 'a', cents: '1' })).toBe(400);
    await until(async () => /^headgate_outbox_waiting 1$/m.test(await metrics(relay)));

    proxy.restore();
    await until(async () => (await pool.query('SELECT FROM charges')).rowCount === 1);
    await until(async () => /^headgate_broker_waiting 0$/m.test(await metrics(billing)));
    expect(await Promise.all([api, relay, billing].map(({ end }) => end('SIGTERM')))).toEqual([0, 0, 0]);
  }, 180_000);

  it(
    `charges each of ${orders} orders once, through ${kills} kills and a crash of each server`,
    async () => {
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
      const moments = fc.sample(fc.nat(perKill - 1), { numRuns: kills, seed: 1, unbiased: true });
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

      const ids = async (query: string) =>
        (await pool.query(query)).rows.map(({ id }) => id as string).sort();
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
});
