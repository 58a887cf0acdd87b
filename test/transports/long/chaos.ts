import type { ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import { it, vi } from 'vitest';
import { freshDice, workersOf } from './run.js';
import { readLog } from './shared-log.js';
import { busOn, PATIENCE_MS, proxyTo, uniqueName, until, type Server } from '../support.js';
import { transportFor } from '../transport-for.js';

const TOTAL = 20_000;
const STEP = 2500;

export function chaosTest(server: Server) {
  it('loses none of 20,000 events to SIGKILL, cut connections and, if the server can, a restart', async (t) => {
    const name = uniqueName();
    const below = freshDice();
    const proxy = await proxyTo(t, server.url);
    const workers = await workersOf(t, 'chaos-consumer.ts');
    const { folder } = workers;
    const consumers: ChildProcess[] = [];

    async function startConsumer(place: number) {
      consumers[place] = await workers.start(proxy.url, name);
    }
    async function kill(place: number) {
      await workers.kill(consumers[place]!);
      await startConsumer(place);
    }
    const handled = (file = 'plain') => readLog(join(folder, file));
    const allow = (count: number) => consumers.forEach((child) => child.send(count));

    await Promise.all([startConsumer(0), startConsumer(1)]);
    const publisher = busOn(t, transportFor(proxy.url, name), { maxBackgroundTasks: null });
    let published = 0;
    function publishUpTo(count: number) {
      for (; published < count; published++) {
        void publisher.bus.publish('number', published, { background: true, key: `key-${published % 101}` });
      }
    }

    const faults: (() => unknown)[] = [
      () => kill(0),
      proxy.cut,
      () => kill(1),
      server.restart ?? proxy.cut,
      proxy.cut,
    ];
    for (let index = 0; faults.length > 0; index++) {
      const fault = faults.splice(below(faults.length), 1)[0]!;
      const goal = handled().length + 100 + below(STEP / 2 - 100);
      publishUpTo((index + 1) * STEP + STEP / 2);
      allow(STEP / 2);
      await until(() => handled().length >= goal);
      // The fault also meets sends that the broker has yet to confirm.
      publishUpTo((index + 2) * STEP);
      await new Promise(setImmediate);
      await fault();
    }
    publishUpTo(TOTAL);
    allow(10 * TOTAL);
    await publisher.bus.idle();
    const files = ['plain', 'batched'];
    const lost = () => files.map((file) => TOTAL - new Set(handled(file)).size);
    await vi.waitFor(() => t.expect(lost()).toEqual([0, 0]), { timeout: PATIENCE_MS, interval: 100 });

    t.expect(publisher.transport.stats()).toMatchObject({ sent: TOTAL, unsent: 0 });
    t.expect(await transportFor(server.url, name, { group: name }).deadLetters.list()).toEqual([]);
    const repeated = files.map((file) => `${handled(file).length - TOTAL} ${file}`);
    console.log(`${server.url.split(':')[0]}: none lost. Repeated: ${repeated.join(', ')}`);
  });
}
