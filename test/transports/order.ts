import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { it, vi } from 'vitest';
import { workersOf } from './long-run.js';
import { busOn, PATIENCE_MS, uniqueName, type Server } from './support.js';
import { transportFor } from './transport-for.js';

const KEYS = 1000;
/** How many workers run in each fifth of the test. */
const SCALE = [1, 2, 3, 2, 1];

/**
 * Reads the workers' log. Each key's events are numbered from 0. After one has ended, the next to end must be its
 * successor, or an earlier one from which the key is repeated. A run must not end once another of its key has begun.
 */
function audit(log: string) {
  const [latest, running] = [new Map<string, number>(), new Map<string, string>()];
  const faults: string[] = [];
  let ended = 0;
  for (const line of log.split('\n').slice(0, -1)) {
    const [what, key, n, run] = line.split(' ') as [string, string, string, string];
    if (what === 'begin') {
      running.set(key, run);
      continue;
    }
    const before = latest.get(key) ?? -1;
    if (Number(n) > before + 1) faults.push(`${key}: ${n} came after ${before}, in run ${run}`);
    if (running.get(key) !== run) faults.push(`${key}: run ${run} overlapped ${running.get(key)}`);
    latest.set(key, Number(n));
    ended++;
  }
  return { faults, latest, ended };
}

/** `options` go to each worker's transport. A killed worker's keys wait for its lease, so keep that short. */
export function orderTest(server: Server, { kills = 200, options = {} } = {}) {
  it(`keeps ${KEYS} keys in order through ${kills} kills, scaling from 1 to 3 workers and back, and a restart`, async (t) => {
    const name = uniqueName();
    const { folder, start, kill } = await workersOf(t, 'order-consumer.ts');
    const startWorker = () => start(server.url, name, JSON.stringify(options));
    const workers: ChildProcess[] = [await startWorker()];
    const publisher = busOn(t, transportFor(server.url, name), { maxBackgroundTasks: null });
    const newest = new Map<string, number>();
    let published = 0;

    function publish(count: number) {
      for (const end = published + count; published < end; published++) {
        // Half of the events have one of 50 keys, so that several of a key are under way at once.
        const key = `key-${published % 2 ? (published >> 1) % KEYS : (published >> 1) % 50}`;
        newest.set(key, (newest.get(key) ?? -1) + 1);
        void publisher.bus.publish('entry', newest.get(key), { background: true, key });
      }
    }
    async function untilBusy(worker: ChildProcess) {
      const busy = once(worker, 'message', { signal: AbortSignal.timeout(PATIENCE_MS) }).then(() => true);
      do publish(200);
      while (!(await Promise.race([busy, delay(250, false)])));
    }

    for (let round = 0; round < kills; round++) {
      const wanted = SCALE[Math.floor((round * SCALE.length) / kills)]!;
      if (workers.length < wanted) workers.push(await startWorker());
      if (workers.length > wanted) {
        const leaving = workers.shift()!;
        await untilBusy(leaving);
        leaving.send('shut down');
        await once(leaving, 'exit');
      }
      await untilBusy(workers[0]!);
      if (round === kills >> 1) await server.restart?.();
      await delay(round % 25);
      await kill(workers.shift()!);
      workers.push(await startWorker());
    }
    publish(2 * KEYS);
    await publisher.bus.idle();

    const group = transportFor(server.url, name, { group: name });
    const read = () => audit(readFileSync(join(folder, 'log'), 'utf8'));
    const patience = { timeout: 3 * PATIENCE_MS, interval: 500 };
    const empty = { waiting: 0, retrying: 0, deadLetters: 0 };
    await vi.waitFor(async () => {
      const depth = await group.depth();
      t.expect(depth).toMatchObject(empty);
      t.expect(depth.unacknowledged ?? 0).toBe(0);
    }, patience);
    workers[0]!.send('shut down');
    await once(workers[0]!, 'exit');

    const { faults, latest, ended } = read();
    t.expect(faults.slice(0, 20)).toEqual([]);
    t.expect(latest).toEqual(newest);
    t.expect(latest.size).toBe(KEYS);
    console.log(`${server.url.split(':')[0]}: ${published} events in order. Repeated: ${ended - published}`);
  });
}
