import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { RoleProcess } from '../../examples/orders/processes.js';
import { startProxy } from '../transports/proxy.js';
import { place, root, startService, withServers } from './order-service.js';
import { until } from './support.js';

const runDemo = (env = {}) =>
  promisify(execFile)(process.execPath, ['--import', 'tsx', 'examples/orders/main.ts'], {
    cwd: root,
    env: { ...process.env, ...env },
  });

it('the order example says what to install', async () => {
  await expect(runDemo({ PATH: '', POSTGRES_BIN: root })).rejects.toThrow('apt install postgresql redis');
});

describe.skipIf(!withServers)('the order example', () => {
  it('runs with one command', async () => {
    const { stdout, stderr } = await runDemo();
    expect(stdout).toContain('16 orders placed, 4 declined: 16 charges, 16 mails');
    expect(stderr).toBe('');
  }, 180_000);

  it('takes orders while its broker is away, shows that in probes and metrics, and ends at SIGTERM', async () => {
    const { redis, pool, start } = await startService();
    const proxy = await startProxy(redis.url);
    onTestFinished(() => proxy.stop());
    const [api, relay, billing] = [start('api'), start('relay', { REDIS_URL: proxy.url }), start('billing')];
    const get = async (path: string, { url } = relay) => fetch(`${await url}${path}`);
    const metrics = async (role: RoleProcess) => (await get('/metrics', role)).text();
    await until(async () => (await get('/api/ready')).ok);

    proxy.fail();
    await until(async () => (await get('/api/ready')).status === 503);
    const health = await get('/api/health');
    expect([health.status, await health.json()]).toMatchObject([200, { status: 'degraded' }]);
    expect(await place(await api.url, { id: 'a', customer: 'b', cents: 1 })).toBe(201);
    expect(await place(await api.url, { id: 'a', cents: '1' })).toBe(400);
    await until(async () => /^headgate_outbox_waiting 1$/m.test(await metrics(relay)));

    proxy.restore();
    await until(async () => (await pool.query('SELECT FROM charges')).rowCount === 1);
    await until(async () => /^headgate_broker_waiting 0$/m.test(await metrics(billing)));
    expect(await Promise.all([api, relay, billing].map(({ end }) => end('SIGTERM')))).toEqual([0, 0, 0]);
  }, 180_000);
});
