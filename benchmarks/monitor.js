// npm run build && node --expose-gc benchmarks/monitor.js [--brief] [--memory] [--chromium <path>]
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { get } from 'node:http';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createBus } from 'headgate';
import { startMonitor } from 'headgate/monitor';
import { openStore } from 'headgate/sqlite';
import { percentile, retainedHeap, timeEach } from './measure.js';

const {
  brief,
  chromium: chromiumPath,
  memory: onlyMemory,
  trial,
} = parseArgs({
  options: {
    brief: { type: 'boolean' },
    memory: { type: 'boolean' },
    chromium: { type: 'string' },
    trial: { type: 'string' },
  },
}).values;
const scaled = (count) => (brief ? count / 100 : count);
const ROUNDS = brief ? 1 : 7;
const median = (values) => percentile(values, 0.5);
const retained = () => retainedHeap() + process.memoryUsage().arrayBuffers;
const megabytes = (bytes) => (bytes / 2 ** 20).toFixed(1);

/** The monitor as it is run: with a store on disk, and a client on the feed. */
async function watch(bus, { stalled = false } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-bench-'));
  const store = await openStore(join(folder, 'headgate.db'));
  const { url, close } = await startMonitor(bus, { port: 0, store });
  const [feed] = await once(get(`${url}/api/feed`), 'response');
  if (!stalled) feed.resume();
  return {
    url,
    async stop() {
      feed.destroy();
      await close();
      await store.close();
      rmSync(folder, { recursive: true });
    },
  };
}

/** Awaits each publish, and lets timers and sockets run, so that the monitor's own work is counted. */
async function publish(bus, count, topics, from = 0) {
  for (let index = from; index < from + count; index++) {
    await bus.publish(`sensor.${index % topics}`, index);
    if (index % 100 === 0) await nextTurn();
  }
}

function busWith(listeners, handler, options) {
  const bus = createBus({ onError() {}, ...options });
  for (let index = 0; index < listeners; index++)
    bus.on(`sensor.${index}`, handler, { name: `sensor ${index}` });
  return bus;
}

const nothing = async () => {};
const json = JSON.stringify(
  Array.from({ length: 100 }, (_, id) => ({ id, name: `item ${id}`, price: id / 7 })),
);

function saturated() {
  const bus = createBus({ maxConcurrentDispatches: 50, stallWarningMs: null });
  bus.on('hold', () => new Promise(() => {}));
  bus.on('sensor.0', nothing, { backpressure: 'drop_newest' });
  for (let slot = 0; slot < 50; slot++) void bus.publish('hold', slot);
  return bus;
}

const workloads = [
  { work: 'an empty handler', count: 1_000_000, make: () => busWith(1, nothing) },
  {
    work: 'a handler that parses 5 kB of JSON',
    count: 50_000,
    make: () => busWith(1, async () => JSON.parse(json)),
  },
  { work: 'every event dropped', count: 1_000_000, make: saturated, outcome: 'backpressureDropped' },
  {
    work: '5,000 empty handlers in turn',
    count: 1_000_000,
    topics: 5000,
    make: () => busWith(5000, nothing),
  },
];

async function cpuOfTrial({ make, count, topics = 1, outcome = 'handled' }, monitored) {
  const bus = make();
  const monitor = monitored && (await watch(bus));
  const events = scaled(count);
  await publish(bus, events / 10, topics);
  const { cpu } = await timeEach(events, () => publish(bus, events, topics));
  if (bus.stats().outcomes[outcome] !== events + events / 10) throw new Error('Some deliveries are missing');
  if (monitor) await monitor.stop();
  await bus.shutdown({ timeoutMs: 0 });
  return cpu;
}

/** In a fresh process, so that code which has run with a monitor is not what is timed without one. */
function cpuEach(workload, monitored) {
  const args = [
    '--trial',
    JSON.stringify([workloads.indexOf(workload), monitored]),
    ...(brief ? ['--brief'] : []),
  ];
  return Number(execFileSync(process.execPath, [import.meta.filename, ...args]));
}

function throughput() {
  console.log('| work | CPU ns, alone | with the monitor | throughput kept (range) |\n| - | - | - | - |');
  for (const workload of workloads) {
    const rounds = [];
    while (rounds.length < ROUNDS) rounds.push([cpuEach(workload, false), cpuEach(workload, true)]);
    const kept = rounds.map(([alone, watched]) => Math.round((100 * alone) / watched));
    const [alone, watched] = [0, 1].map((side) => Math.round(median(rounds.map((round) => round[side]))));
    const range = `${Math.min(...kept)}–${Math.max(...kept)}`;
    console.log(`| ${workload.work} | ${alone} | ${watched} | ${median(kept)}% (${range}) |`);
  }
  console.log();
}

/** Every event is handled or fails, and is dropped too. The feed's client never reads. */
async function memory(listeners) {
  const flaky = async ({ data }) => {
    if (data % 101 === 0) throw new Error(`Reading ${data} is wrong`);
  };
  const bus = busWith(listeners, flaky, { maxConcurrentDispatches: 1 });
  bus.on('sensor.*', nothing, { backpressure: 'drop_newest' });
  await publish(bus, listeners, listeners);
  const before = retained();
  const monitor = await watch(bus, { stalled: true });
  const step = scaled(250_000);
  const sizes = [];
  for (let sent = 0; sent < 8 * step; sent += step) {
    await publish(bus, step, listeners, sent);
    // One interval passes, so that the store and the feed have done their work.
    await sleep(scaled(1100));
    sizes.push(megabytes(retained() - before));
  }
  console.log(`${listeners} listeners, MB added after each ${step} events: ${sizes.join(', ')}`);
  await monitor.stop();
}

/** The CPU time is this process's, so it is no measure of the browser's work. */
async function timed(label, clock, work) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++)
    times.push((await timeEach(1, () => work(round)))[clock] / 1e6);
  console.log(`${label}: ${Math.round(median(times))} ms of ${clock} time`);
}

/** 5,000 listeners, each of which gets an event about once a second. */
async function crowd() {
  console.log('\nWith 5,000 busy listeners:');
  const bus = busWith(5000, nothing);
  const monitor = await watch(bus);
  await publish(bus, scaled(1_000_000), 5000);
  let sent = 0;
  const traffic = setInterval(() => void publish(bus, 500, 5000, (sent += 500)), 100);
  for (const path of ['/api/listeners', '/metrics']) {
    await timed(`GET ${path}`, 'cpu', async () => {
      const [response] = await once(get(monitor.url + path), 'response');
      await once(response.resume(), 'end');
    });
  }
  if (chromiumPath) {
    const { chromium } = await import('playwright-core');
    const browser = await chromium.launch({ executablePath: chromiumPath });
    const page = await browser.newPage();
    const painted = () =>
      page.evaluate('new Promise((done) => requestAnimationFrame(() => setTimeout(done)))');
    await timed('Load the table', 'wall', async (round) => {
      await page.goto(`${monitor.url}/?${round}#/handlers`);
      await page.waitForFunction(() => document.querySelector('tbody tr') !== null);
      await painted();
    });
    await timed('Sort it', 'wall', () =>
      page.evaluate("document.querySelector('thead button').click()").then(painted),
    );
    await timed('Search it', 'wall', (round) =>
      page.fill('[type=search]', `sensor ${round + 1}`).then(painted),
    );
    await browser.close();
  }
  clearInterval(traffic);
  await monitor.stop();
}

if (trial) {
  const [index, monitored] = JSON.parse(trial);
  process.stdout.write(String(await cpuOfTrial(workloads[index], monitored)));
} else {
  console.log(`Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0].model}\n`);
  if (!onlyMemory) throughput();
  await memory(50);
  await memory(5000);
  if (!onlyMemory) await crowd();
  if (brief) console.log('\nA brief run shows that the benchmark works. Its figures mean nothing.');
}
