// A consumer process for chaos.ts. Each handler's effect is a line in a file, which SIGKILL cannot undo.
import { setTimeout as delay } from 'node:timers/promises';
import { createBus } from 'headgate';
import { batch } from 'headgate/operators';
import { openLog } from './shared-log.js';
import { transportFor } from '../transport-for.js';

const [folder, url, name] = process.argv.slice(2) as [string, string, string];
const [plain, batched] = ['plain', 'batched'].map((file) => openLog(`${folder}/${file}`));
const transport = transportFor(url, name, { group: name, connectTimeoutMs: 300_000 });
const bus = createBus<{ number: number }>({ transport, onWarning() {} });

// The test raises the allowance step by step, so that each fault comes mid-stream on any machine.
let allowance = 0;
const waiting: (() => void)[] = [];
process.on('message', (more: number) => {
  allowance = more;
  for (const wake of waiting.splice(0)) wake();
});
process.on('disconnect', () => process.exit());

bus.on('number', async ({ data }) => {
  while (allowance <= 0) await new Promise<void>((resolve) => waiting.push(resolve));
  allowance--;
  // Uneven, so that handlers finish out of order.
  await delay(data % 5);
  plain!(data);
});
bus
  .from('number')
  .pipe(batch({ size: 333, maxWaitMs: 2000 }))
  .listen((events) => batched!(...events.map(({ data }) => data)));
await bus.start();
process.send!('started');
