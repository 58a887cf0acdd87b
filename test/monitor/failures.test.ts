import { join } from 'node:path';
import { openStore, type Store } from 'headgate/sqlite';
import { describe, expect, onTestFinished, test } from 'vitest';
import { folderWith } from '../support/command.js';
import { never } from '../support/core.js';
import { fail, monitored } from './rig.js';

async function newStore(options = {}) {
  const store = await openStore(join(folderWith({}), 'headgate.db'), options);
  onTestFinished(() => store.close());
  return store;
}

const thrower = ({ data }: { data: unknown }) => Promise.reject(data);

describe('groups', () => {
  test('count every failure, with the first and last time, and can be searched and paged', async () => {
    const { bus, get, advance, request } = monitored();
    bus.on('a', thrower, { name: 'mail', app: 'shop' });
    bus.on('b', thrower, { name: 'billing' });
    for (let index = 0; index < 300; index++) await bus.publish('a', new Error('refused'));
    await advance(10);
    await bus.publish('b', new Error('refused'));
    await advance(10);
    await bus.publish('a', new Error('refused'));
    await bus.publish('a', new TypeError('no address'));

    expect(await get('/api/failure-groups')).toMatchObject({
      total: 3,
      failure_count: 303,
      groups: [
        { listener: 'mail', error_message: 'no address', count: 1 },
        { listener: 'billing', count: 1, first_time: 10, time: 10 },
        { listener: 'mail', error_message: 'refused', count: 301, first_time: 0, time: 20 },
      ],
    });
    const found = async (query: string) =>
      (await get(`/api/failure-groups?${query}`)).groups.map((group: any) => group.count);
    expect(await found('search=REFUSED+shop')).toEqual([301]);
    expect(await found('offset=2&limit=1')).toEqual([301]);
    expect(await found('name=mail&app=shop')).toEqual([1, 301]);
    expect(await found('name=mail')).toEqual([]);
    expect(await get('/api/failure-groups?offset=-1')).toEqual({
      error: 'offset must be a whole number from 0 to 1000000',
    });
    expect((await request('/api/failure-groups?limit=0')).status).toBe(400);
  });

  test("messages that all differ still add up, and do not push out the listener's one timeout", async () => {
    const store = await newStore();
    const { bus, get, advance, tick, monitor } = monitored({}, { store });
    bus.on('a', ({ data }) => (data === 0 ? never() : fail(`no order ${data}`)()), { timeoutMs: 5 });
    void bus.publish('a', 0);
    await advance(5);
    for (let index = 1; index <= 3000; index++) {
      await bus.publish('a', index);
      if (index % 1200 === 0) await tick();
    }
    const page = await get('/api/failure-groups');
    expect(page).toMatchObject({ total: 51, failure_count: 3001 });
    expect(page.groups).toContainEqual(expect.objectContaining({ outcome: 'timed_out', count: 1 }));
    expect(page.groups).toContainEqual(expect.objectContaining({ error_message: 'no order 3000' }));
    expect(page.groups).toContainEqual(expect.objectContaining({ error_name: 'Other errors', count: 2951 }));

    await monitor.close();
    expect(await monitored({}, { store }).get('/api/failure-groups')).toMatchObject({
      total: 51,
      failure_count: 3001,
    });
  });

  test('a lone error stays, and comes early, among many that have its name and differ only by a number', async () => {
    const { bus, get, tick } = monitored();
    bus.on('a', thrower);
    await bus.publish('a', new Error('the upstream timed out'));
    for (let index = 0; index < 300; index++) {
      await bus.publish('a', new Error(`no order ${index} for "user ${'x'.repeat(index % 7)}"`));
      if (index % 100 === 0) await tick();
    }
    const { groups } = await get('/api/failure-groups?limit=3');
    expect(groups).toContainEqual(expect.objectContaining({ error_message: 'the upstream timed out' }));
  });

  test("are made from the failures of a store of the user's own", async () => {
    const real = await newStore();
    const store: Store = {
      write: (batch) => real.write(batch),
      listeners: () => real.listeners(),
      failures: (limit) => real.failures(limit),
      close: () => real.close(),
    };
    const first = monitored({}, { store });
    first.bus.on('a', fail('no'));
    await Promise.all([first.bus.publish('a', 0), first.bus.publish('a', 0)]);
    await first.monitor.close();
    expect((await monitored({}, { store }).get('/api/failure-groups')).groups).toMatchObject([{ count: 2 }]);
  });
});

test.each([
  ['one listener', 1, 1300, {}],
  ['one listener, past what the store keeps', 1, 1300, { maxFailures: 100 }],
  ['30 listeners', 30, 100, {}],
])('one timeout outlasts the failures of %s, and a restart', async (_, listeners, events, options) => {
  const store = await newStore(options);
  const before = monitored({}, { store });
  await before.get('/api/health');
  before.bus.on('slow', never, { name: 'slow', timeoutMs: 5 });
  for (let index = 0; index < listeners; index++)
    before.bus.on('noisy', fail('no'), { name: `noisy ${index}` });
  void before.bus.publish('slow', 0);
  await before.advance(5);
  for (let index = 1; index <= events; index++) {
    await before.bus.publish('noisy', 0);
    if (index % 50 === 0) await before.tick();
  }
  await before.monitor.close();

  const after = monitored({}, { store });
  after.bus.on('noisy', fail('no'), { name: 'noisy 0' });
  await after.bus.publish('noisy', 0);
  expect((await after.get('/api/failures?limit=1000')).at(-1)).toMatchObject({ outcome: 'timed_out' });
  expect((await after.get('/api/failure-groups?name=slow')).groups).toMatchObject([{ count: 1 }]);
  expect((await after.get('/api/failure-groups?name=noisy+0')).groups).toMatchObject([{ count: events + 1 }]);
});

test('a first failure is listed, although others have filled the interval', async () => {
  const { bus, get } = monitored();
  for (let index = 0; index < 25; index++) bus.on('noisy', fail('no'), { name: `noisy ${index}` });
  bus.on('rare', fail('rare'));
  for (let index = 0; index < 50; index++) await bus.publish('noisy', 0);
  await bus.publish('rare', 0);
  expect(await get('/api/failures?limit=1')).toMatchObject([{ error_message: 'rare' }]);
});

test('a namesake that fails once and is gone leaves no error with the one that stays', async () => {
  const { bus, get } = monitored();
  bus.on('a', () => {});
  bus.on('a', fail('no'), { once: true });
  await bus.publish('a', 0);
  expect((await get('/api/listeners/1')).failures).toEqual([]);
  expect(await get('/api/failures')).toMatchObject([{ listener: 'a', occurrence: 2 }]);
});

test.each([
  [
    'the members of an AggregateError',
    new AggregateError([
      new Error('connect ECONNREFUSED ::1:80'),
      Object.assign(new Error('late'), { code: 'ETIMEDOUT' }),
    ]),
    'Caused by AggregateError\n  Among them Error: connect ECONNREFUSED ::1:80\n  Among them Error: late (ETIMEDOUT)',
  ],
  [
    'a plain object, without what may be a payload',
    { status: 503, code: 'busy', body: 'SECRET' },
    'Caused by { status: 503, code: "busy", body: … }',
  ],
  ['a text', 'the disk is full', 'Caused by the disk is full'],
  [
    'an object that throws',
    Object.defineProperty({}, 'code', { enumerable: true, get: fail('no') }),
    'Caused by a value that cannot be read',
  ],
])('a cause shows as %s', async (_, cause, text) => {
  const { bus, get } = monitored();
  bus.on('a', thrower);
  await bus.publish('a', new TypeError('fetch failed', { cause }));
  const [{ error_stack: stack }] = await get('/api/failures');
  expect(stack.slice(stack.indexOf('Caused by'))).toBe(text);
});
