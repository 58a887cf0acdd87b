import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { monitored } from './rig.js';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');
const retainedMb = () => (collect(), process.memoryUsage().heapUsed / 2 ** 20);

test('memory is flat under drops, failures, new topics, passing listeners and a stalled client', async () => {
  const { bus, tick, openFeed, get } = monitored(
    { maxConcurrentDispatches: 1, ambientContext: false, onError() {} },
    { payloads: true },
  );
  bus.on('device.*', async ({ data }) => data % 10 === 0 && Promise.reject(`failure ${data}`));
  bus.on('device.*', () => {}, { backpressure: 'drop_newest' });
  const stalled = await openFeed();

  let sent = 0;
  async function run(events: number) {
    for (const end = sent + events; sent < end; sent++) {
      if (sent % 10 === 0)
        bus.on('device.*', async () => {}, { name: `passing ${sent}`, once: true, priority: 1 });
      await bus.publish(`device.${sent}`, sent);
      if (sent % 5000 === 0) await tick();
    }
    await tick();
    return retainedMb();
  }
  const warm = await run(50_000);
  // One 8-byte slot for each delivery would be 4.8 MB.
  expect((await run(300_000)) - warm).toBeLessThan(2);
  expect(await get('/api/bus')).toMatchObject({ backpressure_dropped_count: 350_000, failed_count: 35_000 });
  await stalled.cancel();
}, 180_000);
