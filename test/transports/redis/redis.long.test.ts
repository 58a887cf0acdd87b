import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, it } from 'vitest';
import { backlogTest } from '../backlog.js';
import { chaosTest } from '../long/chaos.js';
import { describeLong, freshSeed, workersOf } from '../long/run.js';
import { orderTest } from '../long/order.js';
import { queueTests } from './queues.js';
import { redisIsInstalled, startRedis } from '../servers/redis.js';
import { busOn, uniqueName } from '../support.js';
import { transportFor } from '../transport-for.js';

const missing = redisIsInstalled() ? undefined : 'redis-server';

describeLong(
  { name: 'Redis, with its log on disk', missing, start: () => startRedis({ durable: true }) },
  (server) => {
    chaosTest(server);
    orderTest(server, { options: { claimIdleMs: 3000 } });
  },
);

describeLong({ name: 'Redis', missing, start: startRedis }, (server) => {
  let admin: Redis;
  beforeAll(() => void (admin = new Redis(server.url)));
  afterAll(() => admin.disconnect());
  queueTests(server, () => admin, 200, freshSeed);
  backlogTest(server, 200_000, async (name) => (await admin.xpending(name, name))[0] as number);

  it("keeps a worker's heap flat while 1,000,000 events go into one lane and out again", async (t) => {
    const TOTAL = 1_000_000;
    const name = uniqueName();
    const worker = await (await workersOf(t, 'lane-consumer.ts')).start(server.url, name);
    const { bus, transport } = busOn(t, transportFor(server.url, name, { group: name }));
    const sizes: number[] = [];
    async function ask(order = 'report') {
      worker.send(order);
      return (await once(worker, 'message'))[0];
    }
    /** Measures the heap at each tenth of the way. */
    async function follow(listener: string, goal: number) {
      for (; ; await delay(500)) {
        const report = await ask();
        if (report[listener] < goal) continue;
        // A reading also has the replies that are on their way at that moment. What is kept is in every one.
        const readings = [report.bytes];
        while (readings.length < 5) readings.push((await ask()).bytes);
        return sizes.push(Math.min(...readings));
      }
    }

    for (let n = 0; n < TOTAL; n += 1000) {
      await Promise.all(Array.from({ length: 1000 }, (_, index) => bus.publish('n', n + index)));
      if ((n + 1000) % (TOTAL / 10) === 0) await follow('quick', n + 1000);
    }
    const { listeners } = await transport.depth();
    const lane = listeners!.find(({ name }) => name === 'late')!;
    t.expect(lane.waiting).toBeGreaterThan(TOTAL - 2000);
    const stored = /used_memory:(\d+)/.exec(await admin.info('memory'))![1];

    await ask('resume');
    for (let goal = TOTAL / 10; goal <= TOTAL; goal += TOTAL / 10) await follow('late', goal);
    t.expect(await ask()).toMatchObject({ quick: TOTAL, late: TOTAL, outOfOrder: 0 });
    const megabytes = sizes.map((bytes) => bytes / 1e6);
    console.log(
      `Heap in MB: ${megabytes.map((size) => size.toFixed(1)).join(' ')}. Redis held ${stored} bytes.`,
    );
    // Three bytes for each event.
    t.expect(Math.max(...megabytes) - megabytes[0]!).toBeLessThan(3);
  });
});
