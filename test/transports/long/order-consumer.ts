// A worker process for order.ts. It logs the beginning and the end of each run to a file that all workers append to.
import { setTimeout as delay } from 'node:timers/promises';
import { BusClosedError, createBus } from 'headgate';
import { openLog } from './shared-log.js';
import { transportFor } from '../transport-for.js';

const [folder, url, name, options] = process.argv.slice(2) as [string, string, string, string];
const log = openLog(`${folder}/log`);
const transport = transportFor(url, name, { group: name, redeliveryDelayMs: 20, ...JSON.parse(options) });
const bus = createBus<{ entry: number }>({ transport, onWarning() {}, onError() {} });

let runs = 0;
bus.on(
  'entry',
  async ({ key, data }, { signal }) => {
    const run = `${key} ${data} ${process.pid}.${++runs}`;
    log(`begin ${run}`);
    if (runs % 50 === 0) process.send!(50);
    // Uneven, so that handlers finish out of order.
    await delay(runs % 7);
    signal.throwIfAborted();
    if (runs % 97 === 0) throw new Error('a passing failure');
    log(`end ${run}`);
  },
  { name: 'ledger', mode: 'queued', key: (event) => event.key },
);
// A second listener makes messages finish in another order than the ledger's.
bus.on('entry', ({ data }) => delay((data * 5) % 11), { name: 'audit' });

process.on('message', (order) => {
  if (order !== 'start') return void bus.shutdown().then(() => process.exit());
  // The test may scale in again before this worker has joined.
  bus.start().catch((error) => {
    if (!(error instanceof BusClosedError)) throw error;
  });
});
process.on('disconnect', () => process.exit());
process.send!('loaded');
