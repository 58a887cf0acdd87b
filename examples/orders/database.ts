import { createInbox, createOutbox, type Inbox, type Outbox } from 'headgate/postgres';
import pg from 'pg';

export interface Order {
  id: string;
  customer: string;
  cents: number;
}

export interface OrderEvents {
  'order.placed': Order;
  'order.charged': Order;
}

export interface Database {
  pool: pg.Pool;
  outbox: Outbox<OrderEvents>;
  inbox: Inbox<Pick<pg.Pool, 'query'>>;
}

export function openDatabase(url: string): Database {
  const pool = new pg.Pool({ connectionString: url, connectionTimeoutMillis: 10_000 });
  // Without a listener, a restart of the database ends the process.
  pool.on('error', (error) => console.warn(`An idle connection broke: ${error.message}`));
  return { pool, outbox: createOutbox<OrderEvents>(pool, { source: 'shop' }), inbox: createInbox(pool) };
}

export async function migrate({ pool, outbox, inbox }: Database): Promise<void> {
  await outbox.migrate();
  await inbox.migrate();
  // Nothing here stops a second charge for an order. That is the inbox's job.
  await pool.query(`
    CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, customer text NOT NULL, cents integer NOT NULL);
    CREATE TABLE IF NOT EXISTS charges (order_id text NOT NULL, cents integer NOT NULL);
    CREATE TABLE IF NOT EXISTS mails (idempotency_key text PRIMARY KEY, recipient text NOT NULL, text text NOT NULL)`);
}
