import { createBus } from 'headgate';
import { createOutbox } from 'headgate/postgres';
import { createTransport } from 'headgate/transport';
import pg from 'pg';
import { retainedHeap } from '../measure.js';

export { start } from './outbox.js';

export const rounds = 1;

/** A broker that confirms each event and keeps none, so that the heap is the relay's. */
const sink = (onEvent) =>
  createTransport({
    name: 'A sink',
    connect: async () => ({ send: async () => onEvent(), close: async () => {} }),
  });

/** Relays a million rows, and reads the heap after each twentieth of them. */
export async function measure({ to }, scale, url) {
  const count = 1_000_000 * scale;
  const pool = new pg.Pool({ connectionString: url });
  const outbox = createOutbox(pool, { schema: to });
  await outbox.migrate();
  await outbox.add(pool, 'placed', { id: 0 }, { id: 'first' });
  // The other rows are copies, written without the trigger that orders concurrent commits.
  await pool.query(`
    SET LOCAL session_replication_role = replica;
    INSERT INTO ${to}.outbox (body, key)
    SELECT replace(body, 'first', n::text), n % 1000 FROM ${to}.outbox, generate_series(2, ${count}) n`);

  const heaps = [];
  let seen = 0;
  let resolve;
  const done = new Promise((given) => (resolve = given));
  function onEvent() {
    if (++seen % (count / 20) === 0) heaps.push(retainedHeap() / 1e6);
    if (seen === count) resolve();
  }
  const bus = createBus({ transport: to === 'transport' ? sink(onEvent) : undefined });
  bus.on('placed', onEvent);
  const began = performance.now();
  const relay = outbox.relay(bus);
  await done;
  await relay.stop();
  const rate = (count * 1000) / (performance.now() - began);
  const { waiting } = await outbox.depth();
  if (waiting > 0) throw new Error(`${waiting} rows are left`);
  return { first: heaps[0], peak: Math.max(...heaps), rate };
}

export const rows = ['listeners', 'transport'].flatMap((to) => [
  { work: `Outbox of 1,000,000 rows to ${to}, heap after 50,000`, ours: { to }, figure: 'first', unit: 'MB' },
  { work: `Outbox of 1,000,000 rows to ${to}, largest heap`, ours: { to }, figure: 'peak', unit: 'MB' },
  { work: `Outbox of 1,000,000 rows to ${to}, rate`, ours: { to }, figure: 'rate', unit: 'a second' },
]);
