import { expect, test } from 'vitest';
import { never } from '../support/core.js';
import { monitored } from './rig.js';

/** Every field of an answer, with the type of its value. */
function shapeOf(value: unknown, path = ''): string[] {
  if (Array.isArray(value)) return [...new Set(value.flatMap((item) => shapeOf(item, `${path}[]`)))];
  if (value === null || typeof value !== 'object')
    return [`${path}: ${value === null ? 'null' : typeof value}`];
  return Object.entries(value).flatMap(([name, field]) => shapeOf(field, `${path}.${name}`));
}

// Dashboards and scripts read these. A line that leaves the file, or changes, is a break.
test('the documented routes keep their fields, and the metrics their series', async () => {
  const { bus, get, request, tick, advance, openFeed } = monitored({ maxConcurrentDispatches: 1 });
  const retry = { attempts: 2, delayMs: 1 };
  const options = { name: 'meter', app: 'energy', backpressure: 'drop_newest', retry } as const;
  bus.on('power', () => Promise.reject(new RangeError('too high')), options);
  bus.on('hold', never, { name: 'hog' });
  void bus.publish('power', 0);
  await advance(1);
  void bus.publish('hold', 0);
  await bus.publish('power', 1);
  await tick();

  expect(await get('/api/listeners/1')).toMatchObject({ failed_count: 1, backpressure_dropped_count: 1 });
  const lines: string[] = [];
  for (const route of [
    'listeners/1',
    'bus',
    'history',
    'running',
    'failures',
    'failure-groups',
    'health',
    'ready',
  ])
    lines.push(...shapeOf(await get(`/api/${route}`), route));
  const { bus: gauges, listeners, samples, running, ...frame } = await (await openFeed()).read();
  expect([gauges, listeners, samples, running]).toEqual(
    await Promise.all(['bus', 'listeners', 'history', 'running'].map((route) => get(`/api/${route}`))),
  );
  expect(await get('/api/listeners/1')).toMatchObject(listeners[0]);
  lines.push(
    ...shapeOf(frame, 'feed'),
    ...(await (await request('/metrics')).text()).match(/^headgate.*(?= )/gm)!,
  );
  await expect(`${lines.join('\n')}\n`).toMatchFileSnapshot('documented.txt');
});
