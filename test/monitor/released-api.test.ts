import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { createBus } from 'headgate';
import { createMonitor } from 'headgate/monitor';
import { expect, test } from 'vitest';
import { releasedFolder, withReleased } from '../support/released.js';

/** What each released route answers. The release runs it as text, so it may use nothing from outside. */
async function answersOf(makeBus: typeof createBus, makeMonitor: typeof createMonitor) {
  const bus = makeBus({ maxConcurrentDispatches: 1, stallWarningMs: null, onError() {} });
  const monitor = makeMonitor(bus, { intervalMs: 10 });
  const get = (path: string) => monitor.fetch(new Request(`http://localhost${path}`));
  const retry = { attempts: 2, delayMs: 1 };
  const options = { name: 'meter', app: 'energy', backpressure: 'drop_newest', retry } as const;
  bus.on('power', () => Promise.reject(new RangeError('too high')), options);
  bus.on('hold', () => new Promise(() => {}), { name: 'hog' });
  await bus.publish('power', 0);
  void bus.publish('hold', 0);
  await bus.publish('power', 1);

  const keepAlive = setInterval(() => {}, 1000);
  const feed = (await get('/api/feed')).body!.getReader();
  const frame = async () => JSON.parse(new TextDecoder().decode((await feed.read()).value).slice(6));
  const answers: Record<string, any> = { feed: { ...(await frame()), samples: [] } };
  while ((await frame()).samples.length === 0);
  for (const route of ['listeners', 'listeners/1', 'bus', 'running', 'failures', 'health'])
    answers[route] = await (await get(`/api/${route}`)).json();
  answers.sample = Object.keys(((await (await get('/api/history')).json()) as object[])[0]!);
  answers.series = (await (await get('/metrics')).text()).match(/^headgate.*(?= )/gm);
  clearInterval(keepAlive);
  await monitor.close();
  await bus.shutdown({ timeoutMs: 0 });
  return answers;
}

const VARYING = /time$|^since$|^held_ms$|^event_id$|^error_stack$|^p\d\d$|^max$/;

test.runIf(withReleased)(
  "the release's routes, fields and series all stay",
  { timeout: 300_000 },
  async () => {
    const program = `
    import { createBus } from 'headgate';
    import { createMonitor } from 'headgate/monitor';
    console.log(JSON.stringify(await (${answersOf.toString()})(createBus, createMonitor)));`;
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
      cwd: await releasedFolder(),
    });
    const { sample, series, ...routes } = JSON.parse(stdout, (key, value) =>
      VARYING.test(key) ? expect.any(value.constructor) : value,
    );
    expect(routes['listeners/1']).toMatchObject({ failed_count: 1, backpressure_dropped_count: 1 });
    expect(await answersOf(createBus, createMonitor)).toMatchObject({
      ...routes,
      sample: expect.arrayContaining(sample),
      series: expect.arrayContaining(series),
    });
  },
);
