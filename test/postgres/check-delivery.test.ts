import * as fc from 'fast-check';
import { createInbox } from 'headgate/postgres';
import { checkDelivery, type Step } from 'headgate/testing';
import type pg from 'pg';
import { describe, expect, it, onTestFinished } from 'vitest';
import { migrate, openDatabase, type OrderEvents } from '../../examples/orders/database.js';
import { addBilling, addMailer } from '../../examples/orders/workers.js';
import { poolOn, useServer, withPostgres } from './support.js';

/** A crash can come while a connection is being made, and then nobody gets to give it back. */
const lent = new Set<pg.PoolClient>();
const closedAtEnd = (client: pg.PoolClient) => (lent.add(client), client);

/** Each statement is a step, so transactions interleave, wait for each other's locks, and are cut short. */
const stepped = (pool: pg.Pool, step: Step) =>
  ({
    totalCount: 0,
    query: pool.query.bind(pool),
    async connect() {
      const client = await step('connect', () => pool.connect().then(closedAtEnd));
      return {
        query: (text: string, values: unknown[]) =>
          step(text.trim().slice(0, 24), () => client.query(text, values)),
        on: client.on.bind(client),
        off: client.off.bind(client),
        release: (destroy: boolean) => (lent.delete(client), client.release(destroy)),
      };
    },
  }) as unknown as pg.Pool;

const orders = <Topic extends keyof OrderEvents>(topic: Topic) =>
  fc
    .array(fc.constant(topic), { maxLength: 3 })
    .map((topics) => topics.map((_, n) => ({ topic, data: { id: `${n}`, customer: 'c', cents: 1 } })));

describe.skipIf(!withPostgres)("checkDelivery, on the order example's handlers and a real database", () => {
  const server = useServer();
  const faults = { duplicates: true, failingSteps: true, redelivery: true, crashes: true };

  it('passes billing under every fault', async () => {
    const pool = poolOn(server.url, { max: 50 });
    onTestFinished(() => lent.forEach((client) => client.release(true)));
    const database = openDatabase(server.url);
    await migrate(database).finally(() => database.pool.end());
    const count = async (table: string) => (await pool.query(`SELECT FROM ${table}`)).rowCount;
    await checkDelivery<OrderEvents>({
      events: orders('order.placed'),
      faults,
      seed: 1,
      runs: 30,
      async setup(bus, { step }) {
        await pool.query('DELETE FROM charges; DELETE FROM headgate.outbox');
        addBilling(bus, { ...database, inbox: createInbox(stepped(pool, step)) });
        return async ({ length }) =>
          expect([await count('charges'), await count('headgate.outbox')]).toEqual([length, length]);
      },
    });
  });

  it('fails the mailer if its provider ignores the idempotency key', async () => {
    const pool = poolOn(server.url);
    await pool.query('CREATE TABLE sent (key text)');
    const check = (counted: string) =>
      checkDelivery<OrderEvents>({
        events: orders('order.charged'),
        faults: { crashes: true },
        seed: 1,
        runs: 60,
        async setup(bus, { step }) {
          await pool.query('DELETE FROM sent');
          addMailer(bus, (mail) =>
            step(() => pool.query('INSERT INTO sent VALUES ($1)', [mail.idempotencyKey])),
          );
          return async ({ length }) => (await pool.query(`SELECT ${counted} FROM sent`)).rowCount === length;
        },
      });
    await check('DISTINCT key');
    await expect(check('key')).rejects.toThrow('the process crashes');
  });
});
