import { readFileSync } from 'node:fs';
import { it, type TestContext } from 'vitest';
import { admin } from './admin.js';
import { expectFirstReleaseIsHandled } from '../first-release.js';
import { busOn, uniqueName, until, type Server } from '../support.js';
import { transportFor } from '../transport-for.js';

/**
 * Each fixture is what that release declared and left in the queues of the group `shop`, on the exchange `NAME`.
 * Its listeners were `bill`, which failed, and `mail`. An event's data says what had become of it.
 */
async function restore(server: Server, release: string) {
  const name = uniqueName();
  const lines = readFileSync(new URL(`fixtures/${release}.jsonl`, import.meta.url), 'utf8');
  await admin(server, async (channel) => {
    for (const line of lines.replaceAll('NAME', name).trim().split('\n')) {
      const { exchange, type, queue, boundTo = [], to, body, properties, ...options } = JSON.parse(line);
      if (exchange) await channel.assertExchange(exchange, type);
      if (queue) await channel.assertQueue(queue, options);
      for (const binding of boundTo) await channel.bindQueue(queue, binding.exchange, binding.key);
      // Most of a retry's pause has passed.
      if (to && properties.expiration && to.includes('.retries-')) properties.expiration = '1000';
      if (to) channel.sendToQueue(to, Buffer.from(body), properties);
    }
    await channel.waitForConfirms();
  });
  return name;
}

export function storedTests(server: Server) {
  async function shopOf(t: TestContext, release: string, options = {}) {
    const name = await restore(server, release);
    const shop = busOn(t, transportFor(server.url, name, { group: 'shop', ...options }));
    const runs: string[] = [];
    const topics = { bill: 'order.placed', mail: 'order.placed', pay: 'refund', parse: 'poison' };
    for (const [name, topic] of Object.entries(topics))
      shop.bus.on(topic, ({ data }) => void runs.push(`${name}: ${data}`), { name });
    return { ...shop, runs };
  }

  it('handles the events, replays and dead letters that 712d715 stored', async (t) => {
    await expectFirstReleaseIsHandled(t, await shopOf(t, '712d715'), 'A-2');
  });

  it('handles the events, retries, crash counts and dead letters that 0aa0e72 stored', async (t) => {
    const { bus, transport, runs } = await shopOf(t, '0aa0e72', { maxDeliveries: 2 });
    await bus.start();
    await until(() => runs.length >= 5 && transport.stats().deadLettered === 1);
    t.expect(await transport.deadLetters.list()).toMatchObject([
      { event: { data: 'dead' }, key: 'A-2', listener: { name: 'bill' }, error: 'bill: declined' },
      // It had killed two processes.
      { event: { data: 'suspect' }, attempts: 2 },
    ]);
    await transport.deadLetters.replay({ listener: 'bill' });
    await until(() => runs.length >= 6);
    await bus.shutdown();
    t.expect(runs.toSorted()).toEqual([
      'bill: dead',
      'bill: replayed',
      'bill: retried',
      'bill: waiting',
      'mail: waiting',
      'pay: set aside',
    ]);
    t.expect(await transport.depth()).toMatchObject({ waiting: 0, retrying: 0, deadLetters: 1 });
  });
}
