import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { build } from 'esbuild';
import { bridge } from 'headgate/browser';
import { expect, it, onTestFinished } from 'vitest';
import { rig } from '../../../../test/support/core.js';

async function startWorker(body: string) {
  const contents = `import { parentPort } from 'node:worker_threads';
    import { createBus } from 'headgate';
    import { bridge } from 'headgate/browser';
    const bus = createBus();
    bridge(bus, parentPort);
    ${body}`;
  const stdin = { contents, resolveDir: import.meta.dirname };
  const tsconfig = `${import.meta.dirname}/../../../../tsconfig.json`;
  const { outputFiles } = await build({ stdin, tsconfig, platform: 'node', bundle: true, write: false });
  const worker = new Worker(outputFiles[0].text, { eval: true });
  onTestFinished(() => void worker.terminate());
  return worker;
}

it("joins a worker thread of Node's, which exits when its bus has shut down", async () => {
  const worker = await startWorker(`bus.on('job', ({ data }, ctx) => ctx.publish('result', data * 2));
    bus.on('stop', () => void bus.shutdown());`);
  const { bus, log } = rig();
  bridge(bus, worker);
  bus.on('result', ({ data }) => void log.push(data));
  for (const n of [1, 2, 3]) await bus.publish('job', n);
  await Promise.all([once(worker, 'exit'), bus.publish('stop', 0)]);
  expect([log, bus.listeners().length]).toEqual([[2, 4, 6], 1]);
});

it('frees a publisher whose worker thread dies', async () => {
  const { bus } = rig();
  bridge(bus, await startWorker(`bus.on('job', () => process.exit(1))`));
  expect((await bus.publish('job', 1)).outcomes).toEqual({ cancelled: 1 });
});
