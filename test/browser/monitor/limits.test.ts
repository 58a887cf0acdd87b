import { batch, createSemaphore, debounce, gate, mode } from 'headgate/operators';
import { BehaviorSubject, concatMap, filter, NEVER } from 'rxjs';
import { expect } from 'vitest';
import { advanceClock } from '../../../src/testing/advance.js';
import { VirtualClock } from '../../../src/testing/virtual-clock.js';
import { never } from '../../support/core.js';
import { browserTest as test, served, textOf, visit } from './rig.js';
import { fail } from '../../monitor/rig.js';

const detailOf = (url: string, name: string) => visit(`${url}/#/handlers/listener?name=${name}`);

test("a flow's funnel has its own stages, also while they let nothing through", async () => {
  const { bus, url } = await served();
  bus
    .from('reading')
    .pipe(
      filter(({ data }) => (data as number) > 0),
      batch({ size: 4, maxWaitMs: 600_000 }),
    )
    .listen(() => {}, { name: 'archive' });
  bus
    .from('reading')
    .pipe(debounce(600_000))
    .listen(() => {}, { name: 'quiet' });
  const { page, card } = await detailOf(url, 'archive');
  const operators = card('Pipeline').getByRole('list', { name: 'Operators' }).getByRole('listitem');
  await bus.publish('reading', 0);
  await textOf(operators).toBe('RxJS stage 1, stock operators 1 in 0 out|batch stage 2 0 in 0 out');
  for (let index = 1; index <= 9; index++) await bus.publish('reading', index);
  await textOf(operators).toBe(
    'RxJS stage 1, stock operators 10 in 9 out|batch stage 2 9 in 1 waiting 2 out',
  );
  await textOf(card('Pipeline')).toMatch(/Handler .* 2 in 2 out$/);

  await page.goto(`${url}/#/handlers/listener?name=quiet`);
  await textOf(card('Pipeline')).toContain('debounce stage 1 10 in −9 debounced 1 waiting 0 out');
  await bus.shutdown();
});

test("a gate's drops show at the gate, and nobody is blamed for them", async () => {
  const { bus, url } = await served({}, undefined, { maxConcurrentDispatches: 100 });
  bus.on('other', never, { name: 'bystander' });
  bus
    .from('job')
    .pipe(gate(createSemaphore(1), never, { backpressure: 'drop_newest' }))
    .listen(() => {}, { name: 'flow', backpressure: 'drop_newest' });
  void bus.publish('other', 0);
  for (let index = 0; index < 20; index++) void bus.publish('job', index);
  const { page, card, step } = await detailOf(url, 'flow');
  await textOf(step('gate')).toBe('20 in −19 dropped 1 running 0 out');
  await textOf(step('backpressure')).toBe('0 in 0 out');
  await textOf(card('Remedies').getByRole('listitem')).toMatch(
    /^A larger semaphore\. gate \(stage 1\) in its pipe dropped 19 [^|]*$/,
  );
  expect(await page.locator('main').innerText()).not.toMatch(/bystander|Every slot was taken/);
});

test("an operator's overflows and restarts show at that operator, and the remedy names it", async () => {
  const { bus, url } = await served();
  const options = { mode: 'queued', maxQueued: 1000 } as const;
  bus
    .from('job')
    .pipe(mode('queued', never, { maxQueued: 3 }))
    .listen(() => {}, { name: 'line', ...options });
  bus
    .from('job')
    .pipe(mode('restart', () => NEVER))
    .listen(() => {}, { name: 'latest' });
  for (let index = 0; index < 10; index++) void bus.publish('job', index);
  const { page, card, step } = await detailOf(url, 'line');
  await textOf(step('mode')).toBe('10 in −6 overflowed 3 waiting 1 running 0 out|0 in 0 out');
  await textOf(card('Remedies')).toContain(
    "The line of mode (stage 1) in its pipe was full. Raise maxQueued in that operator's options",
  );
  expect(await card('Remedies').innerText()).not.toMatch(/1,000|listener's/);

  await page.goto(`${url}/#/handlers/listener?name=latest`);
  await textOf(step('mode')).toBe('10 in −9 cancelled 1 running 0 out');
  await textOf(step('Slot')).toBe('0 in 0 out');
});

test("a flow's values show where they wait, and the remedy names that step and none before it", async () => {
  const { bus, url } = await served();
  const all = () => bus.from('job').pipe(filter(({ data }) => (data as number) < 10));
  const rate = { limit: 2, perMs: 600_000 };
  all().listen(() => {}, { name: 'paced', rateLimit: rate });
  all().listen(() => {}, { name: 'keyed', mode: 'queued', key: () => 0, keyRateLimit: rate });
  all().listen(() => {}, { name: 'paused', concurrency: 1, pauseWhile: new BehaviorSubject(true) });
  all()
    .pipe(concatMap(never))
    .listen(() => {}, { name: 'stock' });
  bus
    .from('job')
    .pipe(gate(createSemaphore(1), never))
    .listen(() => {}, { name: 'gated' });
  for (let index = 0; index < 201; index++) void bus.publish('job', index);
  const { page, card, step } = await visit(url);

  for (const [name, title, counts, waits, remedy] of [
    ['paced', 'rateLimit', '10 in 8 waiting 2 out', '8 8 at rateLimit', 'its own rateLimit'],
    [
      'keyed',
      'keyRateLimit',
      '3 in 1 waiting 2 out',
      '8 7 at mode, 1 at keyRateLimit',
      'its own keyRateLimit',
    ],
    [
      'paused',
      'pauseWhile',
      '1 in 1 waiting 0 out',
      '10 9 at concurrency, 1 at pauseWhile',
      'its pauseWhile is true',
    ],
    ['stock', 'RxJS', '201 in 9 waiting 1 running 0 out', '9 9 at RxJS (stage 1)', 'wait at RxJS (stage 1)'],
    [
      'gated',
      'gate',
      '201 in 200 waiting 1 running 0 out',
      '200 200 at gate (stage 1)',
      'wait at gate (stage 1)',
    ],
  ] as const) {
    await page.goto(`${url}/#/handlers/listener?name=${name}`);
    await textOf(step(title)).toBe(counts);
    await textOf(page.locator('.tile', { hasText: 'Waiting now' })).toBe(`Waiting now ${waits}`);
    await textOf(card('Remedies')).toContain(remedy);
    expect(await card('Remedies').getByRole('listitem').count()).toBe(1);
  }
  await bus.shutdown({ timeoutMs: 0 });
});

test('a line that stands still for a retry or a later limit is not told to widen', async () => {
  const { bus, url } = await served({}, undefined, { maxConcurrentDispatches: 4 });
  const retry = { attempts: 2, delayMs: 600_000 };
  bus.on('job', fail('no'), { name: 'line', mode: 'queued', retry });
  bus.on('job', fail('no'), { name: 'pair', concurrency: 2, retry });
  bus.on('job', never, { name: 'keyed', mode: 'queued', key: ({ data }) => data, concurrency: 1 });
  for (const key of [0, 1, 0, 1]) void bus.publish('job', key);
  const { page, card } = await visit(url);

  for (const [name, remedy] of [
    ['line', /^Mend the error\.[^|]*$/],
    ['pair', /^Mend the error\.[^|]*$/],
    ['keyed', /^A higher limit\. [^|]* concurrency\.[^|]*$/],
  ] as const) {
    await page.goto(`${url}/#/handlers/listener?name=${name}`);
    await textOf(page.locator('h1')).toBe(name);
    await textOf(card('Remedies').getByRole('listitem')).toMatch(remedy);
  }
  await bus.shutdown({ timeoutMs: 0 });
});

test('where two listeners share the slots, the remedy is a limit that frees some', async () => {
  const { bus, url } = await served({}, undefined, { maxConcurrentDispatches: 4 });
  for (const name of ['archive', 'backup']) bus.on('job', never, { name });
  bus.on('power', () => {}, { name: 'meter', backpressure: 'drop_newest' });
  for (const topic of ['job', 'job', 'power']) void bus.publish(topic, 0);
  const { card } = await detailOf(url, 'meter');
  await textOf(card('Remedies')).toContain('Give archive and backup the option concurrency: 1.');
});

test('a listener shows its limits, and the one that its deliveries wait for', async () => {
  const { bus, url } = await served({}, undefined, { maxConcurrentDispatches: 8 });
  bus.on('job', never, {
    name: 'export',
    concurrency: 2,
    reservedSlots: 1,
    rateLimit: { limit: 50, perMs: 1000 },
  });
  for (let index = 0; index < 5; index++) void bus.publish('job', index);
  const { page, card, cell } = await detailOf(url, 'export');
  await textOf(page.locator('.heading')).toContain('concurrency 2 rateLimit 50 per 1 s reservedSlots 1');
  await textOf(page.locator('.tile', { hasText: 'Waiting now' })).toBe('Waiting now 3 3 at concurrency');
  await textOf(card('Pipeline')).toMatch(
    /concurrency 2 at a time 5 in 3 waiting 2 out.* 2 in 2 running 0 out$/,
  );
  await textOf(card('Remedies').getByRole('listitem')).toMatch(/^A higher limit\. [^|]* concurrency\.[^|]*$/);

  await page.getByRole('link', { name: 'Handlers', exact: true }).click();
  await textOf(cell('export', 'Wait p95')).toContain('for concurrency');
  await page.getByRole('link', { name: 'Overview' }).click();
  await textOf(page.locator('.tile').first()).toBe('Slots in use 1 / 8 2 running, never saturated');
  await textOf(card('Who holds the slots')).toContain('1 1 reserved');
});

test.each([
  [undefined, 'maxConcurrentDispatches: 8'],
  ['home/headgate.toml', 'max_concurrent_dispatches = 8 under [lifecycle] in home/headgate.toml'],
])('the remedies name the holder of the latest overload (configFile: %s)', async (configFile, spelling) => {
  const { bus, url } = await served({ configFile }, undefined, { maxConcurrentDispatches: 4 });
  bus.on('power', () => {}, { name: 'meter', backpressure: 'drop_newest' });
  const { page, card } = await detailOf(url, 'meter');

  for (const [name, drops] of [
    ['archive', 500],
    ['backup', 2],
  ] as const) {
    const ended = new AbortController();
    bus.on(name, (_, ctx) => ctx.sleep(60_000));
    const held = [1, 2, 3, 4].map((data) => bus.publish(name, data, { signal: ended.signal }));
    for (let index = 0; index < drops; index++) await bus.publish('power', index);
    await textOf(card('Remedies')).toContain(`Give ${name} the option concurrency: 2.`);
    // The pause between the two overloads.
    for (let beat = 0; beat < 3; beat++) await page.waitForRequest(/listeners/);
    ended.abort();
    await Promise.all(held);
  }
  await textOf(card('Remedies')).toContain('Give meter the option reservedSlots: 1.');
  await textOf(card('Remedies')).toContain(spelling);
  await page.getByRole('link', { name: 'Overview' }).click();
  await textOf(page.locator('.tile').first()).toContain('saturated 2 times');
});

test('a delivery in its retry pause says so, and a cause is shown', async () => {
  const { bus, url } = await served();
  bus.on('order', fail('no'), { name: 'mail', retry: { attempts: 2, delayMs: () => 600_000 } });
  const cause = new AggregateError([new Error('connect ECONNREFUSED')], '', { cause: { status: 503 } });
  bus.on('order', () => Promise.reject(new TypeError('fetch failed', { cause })), { name: 'billing' });
  void bus.publish('order', 0);
  const { page, card } = await detailOf(url, 'mail');
  await textOf(page.locator('.heading')).toContain('2 attempts, pause varies');
  await textOf(card('Pipeline')).toContain('Retry 2 attempts, pause varies 1 in 1 waiting 0 out');
  await textOf(page.locator('.tile').last()).toBe('Run p95 – A run failed, and will be tried again');
  await page.getByRole('link', { name: 'Failures' }).click();
  await page.locator('summary').click();
  await textOf(page.locator('pre')).toMatch(
    /Caused by AggregateError Among them Error: connect ECONNREFUSED Caused by \{ status: 503 \}$/,
  );
  await bus.shutdown({ timeoutMs: 0 });
});

test("an app's jobs show with their next time in their own zone, on the overview and on each of its listeners", async () => {
  const clock = new VirtualClock();
  await advanceClock(clock, Date.UTC(2031, 0, 15, 4, 30));
  const jobs = () => [
    {
      app: 'garden',
      name: 'water',
      schedule: 'daily at 07:30',
      timeZone: 'Europe/Berlin',
      nextTime: Date.UTC(2031, 0, 15, 6, 30),
    },
    { app: 'hall', name: 'lights off', schedule: 'once', nextTime: null },
  ];
  const { bus, url } = await served({ jobs }, undefined, { scheduler: clock });
  bus.on('job', () => {}, { app: 'garden', name: 'water' });
  const { card } = await visit(url, { timezoneId: 'UTC', locale: 'en-GB' });
  const rows = card('Scheduled jobs').getByRole('listitem');
  await textOf(rows).toMatch(
    /^lights off ?hall once Now due or running\|water ?garden daily at 07:30 \(Europe\/Berlin\) 07:30:00 CET in 2 h$/,
  );
  await rows.getByRole('link').click();
  await textOf(rows).toMatch(/^water.* in 2 h$/);
});

test('a failed reload shows in every view, and in the metrics, until one succeeds', async () => {
  let error: { message: string; time: number } | undefined = {
    message: 'Unexpected <token>',
    time: Date.now(),
  };
  const { url } = await served({
    apps: () => [
      { name: 'garden', running: true, error },
      { name: 'hall', running: true },
    ],
  });
  const { page, card } = await visit(`${url}/#/handlers`);
  await textOf(page.getByRole('alert')).toContain('The latest load of “garden” failed.');
  await page.getByRole('link', { name: 'Overview' }).click();
  await textOf(card('Failed loads').getByRole('listitem')).toMatch(
    /^garden failed to load at .* The old version keeps running\. Unexpected <token>$/,
  );
  expect(await (await fetch(`${url}/metrics`)).text()).toContain('\nheadgate_failed_loads 1\n');
  error = undefined;
  await textOf(page.getByRole('alert').or(card('Failed loads'))).toBe('');
});
