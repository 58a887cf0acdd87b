import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Database, Order } from './database.js';

const LIMIT_CENTS = 50_000;

const isName = (value: unknown): boolean => typeof value === 'string' && /^[\w@.-]{1,100}$/.test(value);

function isOrder(body: Partial<Order> | null): body is Order {
  const cents = body?.cents ?? 0;
  return isName(body?.id) && isName(body?.customer) && Number.isInteger(cents) && cents > 0 && cents < 1e9;
}

/** The order and its event commit together, or neither does. The client picks the id, so it can ask again. */
async function place({ pool, outbox }: Database, order: Order): Promise<'placed' | 'declined'> {
  const client = await pool.connect();
  const ignore = (): void => {}; // A broken connection also fails the next query.
  client.on('error', ignore);
  try {
    await client.query('BEGIN');
    const { rowCount } = await client.query('INSERT INTO orders VALUES ($1, $2, $3) ON CONFLICT DO NOTHING', [
      order.id,
      order.customer,
      order.cents,
    ]);
    if (rowCount === 1) await outbox.add(client, 'order.placed', order, { key: order.customer });
    // This check comes last to show that a rollback takes the event with it.
    const declined = order.cents > LIMIT_CENTS;
    await client.query(declined ? 'ROLLBACK' : 'COMMIT');
    client.off('error', ignore).release();
    return declined ? 'declined' : 'placed';
  } catch (error) {
    client.release(true);
    throw error;
  }
}

/** It needs no broker, so it takes orders during a broker's outage. */
export const createApi = (database: Database): Hono =>
  new Hono().post('/orders', bodyLimit({ maxSize: 10_000 }), async (c) => {
    const body = await c.req.json<Partial<Order> | null>().catch(() => null);
    if (!isOrder(body)) return c.json({ error: 'An order is { id, customer, cents }' }, 400);
    const status = await place(database, { id: body.id, customer: body.customer, cents: body.cents });
    return c.json({ status }, status === 'placed' ? 201 : 402);
  });
