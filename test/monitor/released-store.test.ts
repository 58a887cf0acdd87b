import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { openStore } from 'headgate/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { folderWith } from '../support/command.js';
import { releasedFolder, withReleased } from '../support/released.js';
import { monitored } from './rig.js';

const program = `
  import { createBus } from 'headgate';
  import { createMonitor } from 'headgate/monitor';
  import { openStore } from 'headgate/sqlite';

  const store = await openStore(process.argv[1]);
  const bus = createBus({ onError() {} });
  bus.on('power', () => Promise.reject(new RangeError('too high')), {
    name: 'meter', app: 'energy', backpressure: 'drop_newest', debounceMs: 1,
  });
  bus.on('smoke', () => Promise.reject(new Error('no siren')), { name: 'alarm' });
  const monitor = createMonitor(bus, { store });
  for (const topic of ['power', 'smoke', 'smoke']) await bus.publish(topic, 0), await bus.idle();
  await monitor.close();
  console.log(JSON.stringify({ listeners: await store.listeners(), failures: await store.failures(10) }));
  await store.close();`;

test.runIf(withReleased)('a file that the release wrote opens whole', { timeout: 300_000 }, async () => {
  const path = join(folderWith({}), 'headgate.db');
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ['--input-type=module', '-e', program, path],
    {
      cwd: await releasedFolder(),
    },
  );
  const written = JSON.parse(stdout);
  expect([written.listeners.length, written.failures.length]).toEqual([2, 3]);

  const store = await openStore(path);
  onTestFinished(() => store.close());
  expect(await store.listeners()).toEqual(written.listeners);
  expect(await store.failures(10)).toMatchObject(written.failures);
  expect((await store.failureHistory(0)).groups).toMatchObject([
    { listener: 'alarm', error_message: 'no siren', count: 2 },
    { listener: 'meter', app: 'energy', error_name: 'RangeError', count: 1 },
  ]);
  await store.setValue('energy', 'total', '1');
  expect(await store.getValue('energy', 'total')).toBe('1');
  expect(await monitored({}, { store }).get('/api/failures')).toMatchObject(written.failures);
});
