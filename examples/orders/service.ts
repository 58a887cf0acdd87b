// One process of the order service: service.ts migrate | api | relay | billing | mailer
// It reads DATABASE_URL, REDIS_URL and PORT. `npm run example:orders` runs them all.
import { once } from 'node:events';
import { promisify } from 'node:util';
import { serve } from '@hono/node-server';
import { createBus, type Bus } from 'headgate';
import { startMonitor } from 'headgate/monitor';
import { redisTransport, type RedisTransportOptions } from 'headgate/redis';
import type { BrokerTransport } from 'headgate/transport';
import { createApi } from './api.js';
import { migrate, openDatabase, type OrderEvents } from './database.js';
import { addBilling, addMailer, mailProvider } from './workers.js';

const { DATABASE_URL, REDIS_URL, PORT = '0', CLAIM_IDLE_MS = '30000' } = process.env;
if (!DATABASE_URL || !REDIS_URL) throw new Error('Set DATABASE_URL and REDIS_URL');

const database = openDatabase(DATABASE_URL);
const terminated = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);

const redis = (options?: Partial<RedisTransportOptions>): BrokerTransport =>
  redisTransport({
    url: REDIS_URL,
    stream: 'orders',
    claimIdleMs: Number(CLAIM_IDLE_MS),
    ...options,
  });

/** Serves the probes and the metrics, and works until the process is told to end. */
async function run(bus: Bus<OrderEvents>, { withOutbox = false } = {}): Promise<void> {
  const monitor = await startMonitor(bus, {
    port: Number(PORT),
    outbox: withOutbox ? database.outbox : undefined,
  });
  console.log(`Listening on ${monitor.url}`);
  await Promise.race([bus.start(), terminated]);
  await terminated;
  // Kubernetes kills a container 30 s after SIGTERM.
  await bus.shutdown({ timeoutMs: 20_000 });
  await monitor.close();
}

const roles: Record<string, () => Promise<void>> = {
  async migrate() {
    await migrate(database);
    // Redis keeps events for a group from now on, whichever worker starts first.
    for (const group of ['billing', 'mailer']) await redis({ group }).declareGroup();
  },

  async api() {
    const { fetch } = createApi(database);
    const server = serve({ fetch, hostname: '127.0.0.1', port: Number(PORT) }, ({ port }) =>
      console.log(`Listening on http://127.0.0.1:${port}`),
    );
    await terminated;
    await promisify(server.close.bind(server))();
  },

  async relay() {
    const bus = createBus<OrderEvents>({ transport: redis() });
    const relay = database.outbox.relay(bus);
    await run(bus, { withOutbox: true });
    await relay.stop();
  },

  async billing() {
    const bus = createBus<OrderEvents>({ transport: redis({ group: 'billing' }) });
    addBilling(bus, database);
    await run(bus);
  },

  async mailer() {
    const bus = createBus<OrderEvents>({ transport: redis({ group: 'mailer' }) });
    addMailer(bus, mailProvider(database));
    await run(bus);
  },
};

const role = roles[process.argv[2] ?? ''];
if (!role) throw new Error(`Name one of: ${Object.keys(roles).join(', ')}`);
await role();
await database.pool.end();
