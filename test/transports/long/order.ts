import type { ChildProcess } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { it, vi } from 'vitest';
import { freshDice, workersOf } from './run.js';
import { readLog } from './shared-log.js';
import { busOn, PATIENCE_MS, uniqueName, type Server } from '../support.js';
import { transportFor } from '../transport-for.js';

const KEYS = 1000;
/** How many workers run in each fifth of the test. */
const SCALE = [1, 2, 3, 2, 1];

/**
 * Reads the workers' log. Each key's events are numbered from 0. After one has ended, the next to end must be its
 * successor, or an earlier one from which the key is repeated. A run must not end once another of its key has begun.
 */
function audit(log: string[]) {
  const [latest, running] = [new Map<string, number>(), new Map<string, string>()];
  const faults: string[] = [];
  let ended = 0;
  for (const line of log) {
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
    const below = freshDice();
    const restartRound = (kills >> 2) + below(kills >> 1);
    const { folder, start, kill } = await workersOf(t, 'order-consumer.ts');
    const publisher = busOn(t, transportFor(server.url, name), { maxBackgroundTasks: null });
    const group = transportFor(server.url, name, { group: name });
    await group.declareGroup();
    const newest = new Map<string, number>();
    let published = 0;

    // Workers are loaded ahead, since that takes longer than their work.
    const load = () => start(server.url, name, JSON.stringify(options));
    const spares = [load(), load()];
    const workers: ChildProcess[] = [];
    const runsOf = new Map<ChildProcess, number>();
    const reports = new EventEmitter();
    async function addWorker() {
      spares.push(load());
      const worker = await spares.shift()!;
      runsOf.set(worker, 0);
      worker.on('message', (runs: number) => {
        publish(runs);
        runsOf.set(worker, runsOf.get(worker)! + runs);
        reports.emit('runs');
      });
      worker.send('start');
      workers.push(worker);
    }

    function publish(count: number) {
      for (const end = published + count; published < end; published++) {
        // Half of the events have one of 50 keys, so that several of a key are under way at once.
        const key = `key-${published % 2 ? (published >> 1) % KEYS : (published >> 1) % 50}`;
        newest.set(key, (newest.get(key) ?? -1) + 1);
        void publisher.bus.publish('entry', newest.get(key), { background: true, key });
      }
    }
    /**
     * Resolves to the first worker that has had that many more runs. It cannot be chosen ahead, since on RabbitMQ
     * all but one stand by. Where keys have owners none may have anything to do, so more are published.
     */
    async function firstToRun(runs: number) {
      const before = new Map(runsOf);
      for (const deadline = performance.now() + 2 * PATIENCE_MS; performance.now() < deadline;) {
        const found = workers.find((worker) => runsOf.get(worker)! - before.get(worker)! >= runs);
        if (found) return found;
        await once(reports, 'runs', { signal: AbortSignal.timeout(1000) }).catch(() => publish(50));
      }
      throw new Error(`No worker had ${runs} runs. The depth: ${JSON.stringify(await group.depth())}`);
    }

    publish(2 * KEYS);
    for (let round = 0; round < kills; round++) {
      const wanted = SCALE[Math.floor((round * SCALE.length) / kills)]!;
      while (workers.length < wanted) await addWorker();
      // An early kill leaves messages that have come back several times, and those run alone.
      const victim = await firstToRun(50 + below(300));
      if (round === restartRound) await server.restart?.();
      await delay(below(25));
      workers.splice(workers.indexOf(victim), 1);
      await kill(victim);
      if (workers.length > 0 && wanted > SCALE[Math.floor(((round + 1) * SCALE.length) / kills)]!) {
        await addWorker();
        const leaving = workers.shift()!;
        leaving.send('shut down');
        await once(leaving, 'exit');
      }
    }
    await addWorker();
    workers[0]!.removeAllListeners('message');
    await Promise.all(spares);
    await publisher.bus.idle();

    const patience = { timeout: 3 * PATIENCE_MS, interval: 500 };
    const empty = { waiting: 0, retrying: 0, deadLetters: 0 };
    await vi.waitFor(async () => {
      const depth = await group.depth();
      t.expect(depth).toMatchObject(empty);
      t.expect(depth.unacknowledged ?? 0).toBe(0);
    }, patience);
    workers[0]!.send('shut down');
    await once(workers[0]!, 'exit');

    const { faults, latest, ended } = audit(readLog(join(folder, 'log')));
    t.expect(faults.slice(0, 20)).toEqual([]);
    t.expect(latest).toEqual(newest);
    t.expect(latest.size).toBe(KEYS);
    console.log(`${server.url.split(':')[0]}: ${published} events in order. Repeated: ${ended - published}`);
  });
}
