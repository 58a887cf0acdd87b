import assert from 'node:assert';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { checkDelivery, type CheckDeliveryOptions } from 'headgate/testing';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { migrate, openDatabase, type Database } from '../../examples/orders/database.js';
import * as example from '../../examples/orders/workers.js';
import { inboxOn } from '../kit/inbox-bug.js';
import { poolOn, useServer, withPostgres } from './support.js';

const root = join(import.meta.dirname, '../..');
const seed = Number(process.env.HEADGATE_SEED ?? 1);

const failureOf = (options: CheckDeliveryOptions<any, any>) =>
  checkDelivery({ seed, ...options }).then(
    () => assert.fail('The check passed'),
    (error) => error,
  );

describe.skipIf(!withPostgres)('checkDelivery, on a real database', { timeout: 180_000 }, () => {
  const server = useServer();
  let database: Database;
  beforeAll(() => migrate((database = openDatabase(server.url))));
  // It resolves only when every connection has been given back, those of crashed workers too.
  afterAll(() => database.pool.end());

  describe('a handler made by inbox.once', () => {
    it('runs as it stands, with each statement as a step', async () => {
      const bug = await inboxOn(poolOn(server.url));
      expect((await failureOf({ ...bug('wrong'), seed: 1 })).message).toMatchInlineSnapshot(`
        "The check failed: 2 == 1

        seed: 1
        slots: 1
        events: [{"topic":"order","data":0}]
        timeline:
          publish #1 order 0
          worker 1: 'pay' on #1: starts
          worker 1: 'pay' on #1: step 'BEGIN' begins
          worker 1: 'pay' on #1: step 'BEGIN' ends
          worker 1: 'pay' on #1: step 'INSERT INTO "headgate".inbox SELECT deco...' begins
          worker 1: 'pay' on #1: step 'INSERT INTO "headgate".inbox SELECT deco...' ends
          worker 1: 'pay' on #1: step 'SELECT 1' begins
          worker 1: 'pay' on #1: step 'SELECT 1' is done, but its reply is lost
          worker 1: 'pay' on #1: step 'ROLLBACK' begins
          worker 1: 'pay' on #1: step 'ROLLBACK' ends
          worker 1: 'pay' on #1: starts
          worker 1: 'pay' on #1: step 'BEGIN' begins
          worker 1: 'pay' on #1: step 'BEGIN' ends
          worker 1: 'pay' on #1: step 'INSERT INTO "headgate".inbox SELECT deco...' begins
          worker 1: 'pay' on #1: step 'INSERT INTO "headgate".inbox SELECT deco...' ends
          worker 1: 'pay' on #1: step 'SELECT 1' begins
          worker 1: 'pay' on #1: step 'SELECT 1' ends
          worker 1: 'pay' on #1: step 'COMMIT' begins
          worker 1: 'pay' on #1: step 'COMMIT' ends
          worker 1: 'pay' on #1: handled"
      `);
      await checkDelivery({ ...bug('right'), seed, runs: 30 });
    });

    const deposits = (lock: string, wrap = (handler, _step) => handler): CheckDeliveryOptions<any, any> => ({
      events: fc.constant([1, 2].map((data) => ({ topic: 'deposit', data }))),
      async setup(bus, { shared, step }) {
        const { pool, inbox } = database;
        await shared('table', () => pool.query('UPDATE account SET balance = 0'));
        const deposit = inbox.once('deposit', async ({ data }: any, _ctx, tx) => {
          const { rows } = await tx.query(`SELECT balance FROM account ${lock}`);
          await tx.query('UPDATE account SET balance = $1', [rows[0].balance + data]);
        });
        bus.on('deposit', wrap(deposit, step));
        return async () => assert.equal((await pool.query('SELECT * FROM account')).rows[0].balance, 3);
      },
    });
    beforeAll(() => database.pool.query('CREATE TABLE account AS SELECT 0 AS balance').then(() => {}));

    it('shows a lost update between two transactions, the same each time, and passes with a lock', async () => {
      const { message } = await failureOf(deposits(''));
      expect(message).toMatch(/^The check failed: [12] == 3/);
      expect((await failureOf(deposits(''))).message).toBe(message);
      const faults = { duplicates: true, lostReplies: true, crashes: true };
      await checkDelivery({ ...deposits('FOR UPDATE'), faults, seed, runs: 15 });
    });

    it('may still be wrapped in a step', () => {
      const wrap = (handler, step) => (event, ctx) => step(() => handler(event, ctx));
      return checkDelivery({ ...deposits('FOR UPDATE', wrap), faults: { crashes: true }, seed, runs: 10 });
    });
  });

  describe('the orders example, with three workers under every fault', () => {
    /** The relay is not run, so each order comes with the event that the relay would send on. */
    const events = fc.array(fc.constantFrom('ann', 'bob'), { maxLength: 3 }).map((customers) =>
      customers.flatMap((customer, n) =>
        ['order.placed', 'order.charged'].map((topic) => ({
          topic,
          key: customer,
          data: { id: `${n}`, customer, cents: 1 },
        })),
      ),
    );

    const shop = ({
      addBilling,
      addMailer,
      mailProvider,
    }: typeof example): CheckDeliveryOptions<any, any> => ({
      events,
      workers: 3,
      faults: {
        duplicates: true,
        failingSteps: true,
        lostReplies: true,
        saturation: true,
        redelivery: true,
        crashes: true,
        restarts: true,
      },
      async setup(bus, { step, shared }) {
        const { pool } = database;
        await shared('tables', () =>
          pool.query('DELETE FROM charges; DELETE FROM mails; DELETE FROM headgate.outbox'),
        );
        addBilling(bus, database);
        addMailer(bus, (mail) => step('send the mail', () => mailProvider(database)(mail)));
        return async ({ length }) => {
          for (const table of ['charges', 'headgate.outbox', 'mails']) {
            const { rowCount } = await pool.query(`SELECT FROM ${table}`);
            assert.equal(rowCount, length / 2, `${table} has ${rowCount} rows for ${length / 2} orders`);
          }
        };
      },
    });

    /** The example's own source, with each key of `changes` replaced by its value. */
    async function planted(changes: Record<string, string>): Promise<typeof example> {
      let source = readFileSync(join(root, 'examples/orders/workers.ts'), 'utf8');
      for (const [right, wrong] of Object.entries(changes)) {
        expect(source).toContain(right);
        source = source.replace(right, wrong);
      }
      mkdirSync(join(root, '.cache'), { recursive: true });
      const folder = mkdtempSync(join(root, '.cache/planted-'));
      onTestFinished(() => rmSync(folder, { recursive: true }));
      writeFileSync(join(folder, 'workers.ts'), source);
      return import(join(folder, 'workers.ts'));
    }

    it('passes', () => checkDelivery({ ...shop(example), seed, runs: Number(process.env.RUNS ?? 30) }));

    it.each([
      [
        'an inbox whose records belong to one process',
        'charges',
        {
          "once('billing'": 'once(crypto.randomUUID()',
          'concurrency: 8,': "name: 'billing', concurrency: 8,",
        },
      ],
      [
        'an event that is added outside the transaction',
        'headgate.outbox',
        {
          '{ inbox, outbox }': '{ inbox, outbox, pool }',
          'outbox.add(tx': 'outbox.add({ query: pool.query.bind(pool) }',
        },
      ],
      [
        'an idempotency key that is new for each try',
        'mails',
        { 'idempotencyKey: id': 'idempotencyKey: crypto.randomUUID()' },
      ],
    ])('finds %s', async (_, table, changes) => {
      const { message, events: shrunk } = await failureOf(shop(await planted(changes)));
      expect(message).toMatch(`The check failed: ${table} has 2 rows for 1 orders`);
      expect(message).toMatch(/worker \d: /);
      expect(shrunk).toHaveLength(2);
    });
  });
});
