import { redisTransport } from 'headgate/redis';
import { expect, onTestFinished, test } from 'vitest';
import { withChromium } from '../support/browser.js';
import { folderWith, startCommand } from '../support/command.js';
import { latch } from '../support/core.js';
import { startProxy } from '../transports/proxy.js';
import { redisIsInstalled, startRedis } from '../transports/servers/redis.js';
import { eventually, served, textOf, visit } from './page-rig.js';

const withRedis = redisIsInstalled() || Boolean(process.env.HEADGATE_REQUIRE_ALL);
if (!withRedis) process.stderr.write("Skipping the monitor's test over Redis. Install redis-server\n");

test.runIf(withChromium && withRedis)(
  'over Redis, the lag rises and falls, a dead letter is replayed by the command shown, and an outage shows',
  { timeout: 180_000 },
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
    await card('Lag').getByRole('img', { name: 'Waiting peaked at 40' }).waitFor();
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
      /^npx headgate dead-letters replay --url "\$HEADGATE_URL" --group billing --name shop --id \w+$/,
    );
    declined.clear();
    const replay = startCommand(
      command.replace('"$HEADGATE_URL"', redis.url).split(' ').slice(2),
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
    network.restore();
    await eventually(probes).toBe('200 200 ok');
  },
);
