// A worker process for redis.long.test.ts. One of its listeners is paused until it is told otherwise.
import { createBus } from 'headgate';
import { BehaviorSubject } from 'rxjs';
import { transportFor } from '../transport-for.js';

const [, url, name] = process.argv.slice(2) as [string, string, string];
const transport = transportFor(url, name, { group: name, claimIdleMs: 60_000 });
const bus = createBus<{ n: number }>({ transport, onWarning() {} });
const paused = new BehaviorSubject(true);
const counts = { quick: 0, late: 0, outOfOrder: 0 };

bus.on('n', () => counts.quick++, { name: 'quick' });
bus.on('n', ({ data }) => data === counts.late++ || counts.outOfOrder++, {
  name: 'late',
  pauseWhile: paused,
});

process.on('message', (order) => {
  if (order === 'resume') paused.next(false);
  gc!();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  process.send!({ ...counts, bytes: heapUsed + arrayBuffers });
});
process.on('disconnect', () => process.exit());
await bus.start();
process.send!('started');
