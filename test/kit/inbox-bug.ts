import assert from 'node:assert';
import * as fc from 'fast-check';
import { createInbox } from 'headgate/postgres';
import type { CheckDeliveryOptions } from 'headgate/testing';
import type pg from 'pg';

/** A handler made by `inbox.once`. The wrong one writes through the pool, and so outside its transaction. */
export async function inboxOn(pool: pg.Pool) {
  const inbox = createInbox(pool);
  await inbox.migrate();
  await pool.query('CREATE TABLE IF NOT EXISTS payments (id text)');
  return (version: 'wrong' | 'right'): CheckDeliveryOptions<any, any> => ({
    events: fc.array(fc.constant({ topic: 'order', data: 0 }), { maxLength: 2 }),
    workers: 1,
    faults: { duplicates: 1, lostReplies: 1 },
    async setup(bus, { shared }) {
      await shared('tables', () => pool.query('DELETE FROM payments'));
      bus.on(
        'order',
        inbox.once('pay', ({ id }, _ctx, tx) =>
          (version === 'right' ? tx : pool)
            .query('INSERT INTO payments VALUES ($1)', [id])
            .then(() => tx.query('SELECT 1')),
        ),
        { retry: { attempts: 2 } },
      );
      return async ({ length }) => assert.equal((await pool.query('SELECT FROM payments')).rowCount, length);
    },
  });
}
