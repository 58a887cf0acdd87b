// Runs the whole order service on a throwaway PostgreSQL and Redis: npm run example:orders
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { postgresIsInstalled, startPostgres } from '../../test/postgres/server.js';
import { redisIsInstalled, startRedis } from '../../test/transports/servers/redis.js';
import { openDatabase } from './database.js';
import { startRole, type RoleProcess } from './processes.js';

const missing = [!postgresIsInstalled() && 'postgresql', !redisIsInstalled() && 'redis']
  .filter(Boolean)
  .join(' ');
if (missing) {
  console.error(`This example starts servers of its own, and cannot find: ${missing}
  Debian or Ubuntu: sudo apt install ${missing}
  macOS: brew install ${missing}
If PostgreSQL is installed elsewhere, set POSTGRES_BIN to the folder of its initdb.
This example needs no server: npx tsx examples/pipeline/main.ts`);
  process.exit(1);
}

// npm passes the signal on, so it can come twice.
const interrupted = new Promise((resolve) => process.on('SIGINT', resolve));
const [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
const { pool } = openDatabase(postgres.url);
const command = ['--import', 'tsx', join(import.meta.dirname, 'service.ts')];
const started: RoleProcess[] = [];

function start(role: string): RoleProcess {
  started.push(startRole(command, role, { DATABASE_URL: postgres.url, REDIS_URL: redis.url }));
  return started.at(-1)!;
}

const count = async (table: string): Promise<number> => (await pool.query(`SELECT FROM ${table}`)).rowCount!;

async function placeOrders(): Promise<void> {
  if ((await start('migrate').exited) !== 0) throw new Error('The migration failed');
  const [api, ...others] = [start('api'), start('relay'), start('billing'), start('mailer')];
  for (const { role, url } of [api, ...others]) console.log(`${role.padEnd(8)} ${await url}`);

  let placed = 0;
  for (let n = 1; n <= 20; n++) {
    const order = { id: `order-${n}`, customer: `customer-${n % 3}`, cents: 3000 * n };
    const { ok } = await fetch(`${await api.url}/orders`, { method: 'POST', body: JSON.stringify(order) });
    if (ok) placed++;
  }
  while ((await count('mails')) < placed) await sleep(100);
  const [charges, mails] = [await count('charges'), await count('mails')];
  console.log(`\n${placed} orders placed, ${20 - placed} declined: ${charges} charges, ${mails} mails`);

  if (!process.stdin.isTTY) return;
  console.log(`\nOpen a worker's address for its monitor, or place an order. Ctrl-C ends it all.`);
  console.log(`curl -d '{"id":"mine","customer":"me","cents":100}' ${await api.url}/orders`);
  await interrupted;
}

try {
  await Promise.race([placeOrders(), interrupted]);
} finally {
  await Promise.all(started.map(({ end }) => end('SIGTERM')));
  await pool.end();
  await Promise.all([postgres.stop(), redis.stop()]);
}
// After an early Ctrl-C, placeOrders is still under way.
process.exit();
