import { mkdirSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, onTestFinished } from 'vitest';
import { startRole, type RoleProcess } from '../../examples/orders/processes.js';
import { redisIsInstalled, startRedis } from '../transports/servers/redis.js';
import { startPostgres } from './server.js';
import { available, poolOn, withPostgres } from './support.js';

export const root = join(import.meta.dirname, '../..');

export const withServers = withPostgres && available(redisIsInstalled(), 'redis-server');

/** The example on servers that survive a crash. It is bundled, so that a process starts quickly. */
export async function startService() {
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

export const place = (url: string, order: unknown) =>
  fetch(`${url}/orders`, { method: 'POST', body: JSON.stringify(order) }).then(
    async (response) => (await response.text(), response.status),
    () => 0,
  );
