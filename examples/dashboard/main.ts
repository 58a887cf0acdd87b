// npm run dashboard [-- --port 8080]
import { parseArgs } from 'node:util';
import { startMonitor } from 'headgate/monitor';
import { startHouse } from '../house/house.js';

const house = await startHouse();
try {
  const { port } = parseArgs({ options: { port: { type: 'string' } } }).values;
  const monitor = await startMonitor(house.bus, {
    jobs: house.jobs,
    port: port === undefined ? undefined : Number(port),
  });
  const stopping = new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
  console.log(
    `The monitor is at ${monitor.url}\n` +
      'Every 5 s the power meter sends a burst that takes all the slots. Press Ctrl-C to stop.',
  );
  await stopping;
  await monitor.close();
} catch (error) {
  console.error(`${(error as Error).message}\nUsage: npm run dashboard -- --port <number>`);
  process.exitCode = 1;
} finally {
  await house.stop();
}
