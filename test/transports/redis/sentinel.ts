import { Redis } from 'ioredis';
import { it, type TestContext } from 'vitest';
import { startRedis, startSentinel } from '../servers/redis.js';
import { busOn, uniqueName, until } from '../support.js';
import { transportFor } from '../transport-for.js';

async function managed(t: TestContext, starting: Promise<{ url: string; stop(): Promise<void> }>) {
  const server = await starting;
  const client = new Redis(server.url).on('error', () => {});
  t.onTestFinished(async () => {
    client.disconnect();
    await server.stop();
  });
  return { ...server, client, port: new URL(server.url).port };
}

export function sentinelTests() {
  it('follows a Sentinel failover, and with `replicas` loses no confirmed event', async (t) => {
    const args = ['--repl-diskless-sync-delay', '0'];
    const primary = await managed(t, startRedis({ args }));
    const replica = await managed(
      t,
      startRedis({ args: [...args, '--replicaof', '127.0.0.1', primary.port] }),
    );
    await until(async () => (await replica.client.info('replication')).includes('master_link_status:up'));
    const sentinel = await managed(t, startSentinel('main', primary.port));
    const name = uniqueName();
    const options = { group: name, sentinels: [new URL(sentinel.url).host], replicas: 1 };
    const { bus, events, states } = busOn(t, transportFor('redis://main', name, options));
    await bus.start();

    const confirmed: number[] = [];
    let count = 0;
    async function publish() {
      const n = count++;
      await bus.publish('n', n).then(
        () => confirmed.push(n),
        () => {},
      );
    }
    await until(() => publish().then(() => confirmed.length >= 5));
    await until(() => sentinel.client.call('SENTINEL', 'FAILOVER', 'main').catch(() => false));
    await until(() => publish().then(() => states.includes('reconnecting')));
    // Sentinel would do this itself, some ten seconds later.
    await primary.client.replicaof('127.0.0.1', replica.port);
    const before = confirmed.length;
    await until(() => publish().then(() => confirmed.length >= before + 5));
    await until(() => events.some(({ data }) => data === confirmed.at(-1)));
    t.expect(events.map(({ data }) => data)).toEqual(t.expect.arrayContaining(confirmed));
  });

  it('with too few replicas, confirms nothing and piles up no copies', async (t) => {
    const { url, client } = await managed(t, startRedis());
    const { bus } = busOn(t, transportFor(url, 'events', { replicas: 1 }));
    for (const n of [1, 2]) await t.expect(bus.publish('n', n)).rejects.toThrow('0 of 1 replicas confirmed');
    t.expect(await client.xlen('events')).toBe(1);
  });
}
