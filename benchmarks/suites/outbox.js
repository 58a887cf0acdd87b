import { randomUUID } from 'node:crypto';
import { Logger, run } from 'graphile-worker';
import { createBus } from 'headgate';
import { createOutbox } from 'headgate/postgres';
import pg from 'pg';
import { tsImport } from 'tsx/esm/api';
import { SLOTS } from '../broker-run.js';
import { countedHandlers, timeEach } from '../measure.js';

export const rounds = 5;

const WRITERS = 10;

export async function start() {
  const { postgresIsInstalled, startPostgres } = await tsImport(
    '../../test/postgres/server.ts',
    import.meta.url,
  );
  return postgresIsInstalled() && startPostgres({ durable: true });
}

async function graphileWorker(pool, schema, worker) {
  const options = { pgPool: pool, schema, logger: new Logger(() => () => {}), noHandleSignals: true };
  const consume = (handler) =>
    run({ ...options, concurrency: SLOTS, taskList: { placed: handler }, preset: { worker } });
  // A first run makes the tables.
  await (await consume(() => {})).stop();
  return {
    add: (client, data) => client.query(`SELECT FROM ${schema}.add_job('placed', $1)`, [data]),
    consume,
    table: '_private_jobs',
  };
}

const contenders = {
  async Headgate(pool, schema, keyed) {
    const outbox = createOutbox(pool, { schema });
    await outbox.migrate();
    return {
      add: (client, data) => outbox.add(client, 'placed', data, keyed ? { key: `${data.id % 1000}` } : {}),
      consume(handler) {
        const bus = createBus({ maxConcurrentDispatches: SLOTS });
        bus.on('placed', handler);
        return outbox.relay(bus);
      },
      table: 'outbox',
    };
  },
  'graphile-worker': (pool, schema) => graphileWorker(pool, schema, {}),
  // Its local queue is as long as a relay's prefetch.
  'graphile-worker, batching': (pool, schema) =>
    graphileWorker(pool, schema, {
      localQueue: { size: 500 },
      completeJobBatchDelay: 0,
      failJobBatchDelay: 0,
    }),
};

/** Commits `count` events from several connections, `perCommit` to a transaction. */
async function commit(pool, add, count, perCommit) {
  let next = 0;
  async function write() {
    const client = await pool.connect();
    while (next < count) {
      await client.query('BEGIN');
      for (let n = 0; n < perCommit && next < count; n++) await add(client, { id: next++ });
      await client.query('COMMIT');
    }
    client.release();
  }
  await Promise.all(Array.from({ length: WRITERS }, write));
}

/** Both kinds of run end when the last row has been deleted. */
export async function measure({ contender, backlog, keyed }, scale, url) {
  const count = Math.ceil((backlog ? 20_000 : 10_000) * scale);
  const schema = `bench_${randomUUID().slice(0, 8)}`;
  const [writers, readers] = [WRITERS, 10].map((max) => new pg.Pool({ connectionString: url, max }));
  // graphile-worker asks for these listeners.
  const fail = (error) => {
    throw error;
  };
  readers.on('error', fail).on('connect', (client) => client.on('error', fail));
  const { add, consume, table } = await contenders[contender](readers, schema, keyed);

  const handlers = countedHandlers();
  const handle = handlers.make();
  let outstanding = count;
  let resolve;
  const allHandled = new Promise((done) => (resolve = done));
  const handler = () => {
    if (--outstanding === 0) resolve();
    return handle();
  };

  if (backlog) {
    await commit(writers, add, count, 100);
    await writers.query(`VACUUM ANALYZE ${schema}.${table}`);
  }
  let consumer = backlog ? undefined : await consume(handler);
  const times = await timeEach(count, async () => {
    if (backlog) consumer = await consume(handler);
    else await commit(writers, add, count, 1);
    await allHandled;
    while ((await writers.query(`SELECT FROM ${schema}.${table} LIMIT 1`)).rowCount > 0);
  });
  await consumer.stop();
  handlers.expect(count);
  await writers.query(`DROP SCHEMA ${schema} CASCADE`);
  return { ...times, rate: 1e9 / times.wall };
}

const row = (work, contender, { backlog, keyed } = {}) => ({
  work: `Outbox, rate ${work}`,
  ours: { contender: 'Headgate', backlog, keyed },
  peer: { contender, backlog },
  figure: 'rate',
});

export const rows = [
  row('from commit to handled', 'graphile-worker'),
  row('from commit to handled', 'graphile-worker, batching'),
  row('from commit to handled, with keys', 'graphile-worker, batching', { keyed: true }),
  row('through a backlog', 'graphile-worker', { backlog: true }),
  row('through a backlog', 'graphile-worker, batching', { backlog: true }),
];
