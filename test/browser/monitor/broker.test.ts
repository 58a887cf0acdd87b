import { memoryTransport } from 'headgate/memory';
import { redisTransport } from 'headgate/redis';
import { of } from 'rxjs';
import { describe, expect, onTestFinished } from 'vitest';
import { internalsOf } from '../../../src/bus/internals.js';
import { tablesOn, useServer, withPostgres } from '../../postgres/support.js';
import { folderWith, startCommand } from '../../support/command.js';
import { latch } from '../../support/core.js';
import { startProxy } from '../../transports/proxy.js';
import { redisIsInstalled, startRedis } from '../../transports/servers/redis.js';
import { browserTest as test, eventually, served, textOf, visit } from './rig.js';
import { fail } from '../../monitor/rig.js';

const withRedis = redisIsInstalled() || Boolean(process.env.HEADGATE_REQUIRE_ALL);
if (!withRedis) process.stderr.write("Skipping the monitor's test over Redis. Install redis-server\n");

test('each known listener has a row, with its lane, its state and its blocked keys, also on a phone', async () => {
  const transport = memoryTransport({ redeliveryDelayMs: 600_000 });
  const { bus, url } = await served({}, undefined, { transport, onWarning() {} });
  onTestFinished(() => bus.shutdown({ timeoutMs: 0 }).then(() => {}));
  const key = `<i>${'k'.repeat(60)}`;
  bus.on('order', fail('<i>declined'), { name: 'charge', mode: 'queued', key: () => key });
  bus.on('order', () => {}, { name: 'mail', pauseWhile: of(true) });
  const audit = bus.on('order', () => {}, { name: 'audit' });
  await bus.start();
  internalsOf(bus).retire(audit);
  for (let order = 0; order < 3; order++) await bus.publish('order', order);

  const { page, card } = await visit(`${url}/#/broker`, { viewport: { width: 360, height: 700 } });
  const lane = (name: string) =>
    card('Listeners').locator('tbody', { has: page.getByText(name, { exact: true }) });
  await textOf(lane('mail')).toMatch(/^mail order Paused 3 0 0 [\d.]+ m?s 0$/);
  await textOf(lane('audit')).toMatch(/^audit order Absent 3 0 0 [\d.]+ m?s 0$/);
  await textOf(lane('charge')).toMatch(
    new RegExp(`^charge order Active .* 1 Key ${key} has been blocked for .*<i>declined 1 failure of event`),
  );
  await textOf(page.locator('.tile', { hasText: 'Lag' })).toContain('1 more to be tried again');
  await textOf(lane('hog')).toBe('hog hold Active 0 0 0 – 0');
  expect(await page.locator('main i').count()).toBe(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
});

test(
  'over Redis, the lag rises and falls, a dead letter is replayed by the command shown, and an outage shows',
  { skip: !withRedis, timeout: 180_000 },
  async () => {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    const network = await startProxy(redis.url);
    onTestFinished(() => network.stop());
    const transport = redisTransport({
      url: network.url,
      stream: 'shop',
      group: 'billing',
      prefetch: 5,
      maxDeliveries: 2,
      redeliveryDelayMs: 10,
    });
    const { bus, url } = await served({}, undefined, { transport, onWarning() {} });
    onTestFinished(() => bus.shutdown({ timeoutMs: 1000 }).then(() => {}));
    const { opened, open } = latch();
    const declined = new Set([7]);
    const charged = new Set();
    async function charge({ data }: { data: unknown }) {
      await opened;
      if (declined.has(data as number)) throw new Error('The card was declined');
      charged.add(data);
    }
    bus.on('order.placed', charge);
    await bus.start();

    const { page, card, tile } = await visit(url);
    await page.getByRole('link', { name: 'Broker' }).click();
    await textOf(tile('Connection')).toBe('Connected');
    for (let order = 0; order < 5; order++) await bus.publish('order.placed', order);
    await textOf(tile('Unacknowledged')).toBe('5');
    for (let order = 5; order < 45; order++) await bus.publish('order.placed', order);
    await textOf(tile('Lag')).toBe('40');
    // The group and its lanes are not read at one instant, so a sample may count a moving event twice.
    await card('Lag')
      .getByRole('img', { name: /Waiting peaked at [4-8]\d\b/ })
      .waitFor();
    open();
    await textOf(tile('Lag')).toBe('0');
    await textOf(tile('Dead letters')).toBe('1 Given up');
    const metrics = async () => (await fetch(`${url}/metrics`)).text();
    expect(await metrics()).toContain('\nheadgate_broker_dead_letters 1\n');

    const letters = card('Dead letters');
    await letters.getByRole('button', { name: 'Read again' }).click();
    await textOf(letters.getByRole('listitem')).toMatch(
      /^charge: The card was declined .* ago charge order\.placed$/,
    );
    await letters.locator('summary').click();
    const command = await letters.locator('details .command pre').innerText();
    expect(command).toMatch(
      /^npx headgate dead-letters replay --url "\$\{HEADGATE_URL:\?\}" --group billing --name shop --id \w+$/,
    );
    await textOf(letters.locator('details .command')).toContain(
      "First set HEADGATE_URL to this broker's URL",
    );
    declined.clear();
    const replay = startCommand(
      command.replace('"${HEADGATE_URL:?}"', redis.url).split(' ').slice(2),
      folderWith({}),
    );
    expect(await replay.ended).toMatchObject({ code: 0 });
    await textOf(tile('Dead letters')).toBe('0');
    await expect.poll(() => charged.size, { timeout: 30_000 }).toBe(45);

    const probes = async () => {
      const [ready, health] = await Promise.all([fetch(`${url}/api/ready`), fetch(`${url}/api/health`)]);
      return `${ready.status} ${health.status} ${((await health.json()) as any).status}`;
    };
    network.fail();
    await textOf(page.getByRole('alert')).toMatch(/^The broker is away\./);
    await textOf(tile('Lag')).toBe('–');
    expect(await probes()).toBe('503 200 degraded');
    expect(await metrics()).toMatch(/_state\{state="reconnecting"\} 1\n[^]*broker_depth_known 0\n/);
    await letters.getByRole('button', { name: 'Read again' }).click();
    await textOf(letters.locator('.empty strong')).toBe('This cannot be loaded');
    network.restore();
    await eventually(probes).toBe('200 200 ok');
    await textOf(letters.locator('.empty strong')).toBe('None');
  },
);

describe.runIf(withPostgres)('over PostgreSQL', () => {
  const server = useServer();

  test("the outbox's lag rises and falls, and its dead letters are listed apart from the broker's", async () => {
    const { pool, outbox, addNumbers } = await tablesOn(server.url);
    const transport = memoryTransport({ maxEventBytes: 1000 });
    const { bus, url, close } = await served({ outbox }, undefined, { transport, onWarning() {} });
    onTestFinished(() => bus.shutdown().then(close));
    await addNumbers(9);
    for (let index = 0; index < 21; index++) await outbox.add(pool, `large.${index}`, 'SECRET'.repeat(500));

    const { page, card, tile } = await visit(url);
    await textOf(tile('In the outbox')).toBe('30');
    expect(await (await fetch(`${url}/metrics`)).text()).toContain('\nheadgate_outbox_waiting 30\n');
    onTestFinished(outbox.relay(bus, { maxDeliveries: 1 }).stop);
    await textOf(tile('In the outbox')).toBe('0');
    await textOf(tile('Outbox dead letters')).toBe('21 Given up');

    await page.getByRole('link', { name: 'Broker' }).click();
    const letters = card('Outbox dead letters');
    await letters.getByRole('button', { name: 'Next' }).click();
    await textOf(letters.getByRole('listitem')).toMatch(/^[^|]*maxEventBytes[^|]* ago large\.\d+$/);
    await textOf(card('Dead letters').locator('.empty')).toBe('None');
    await letters.locator('summary').click();
    expect(await letters.innerText()).not.toContain('SECRET');
    const call = await letters.locator('details .command pre').innerText();
    const [, id] = /^await outbox\.deadLetters\.replay\(\{ ids: \["(.+)"\] \}\)$/.exec(call)!;
    expect(await outbox.deadLetters.count({ ids: [id!] })).toBe(1);
  });
});
