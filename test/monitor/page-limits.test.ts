import { batch, debounce } from 'headgate/operators';
import { filter } from 'rxjs';
import { never } from '../support/core.js';
import { browserTest as test, served, textOf, visit } from './page-rig.js';
import { fail } from './rig.js';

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
  await textOf(operators).toBe('RxJS stock operators 1 in 0 out|batch operator 0 in 0 out');
  for (let index = 1; index <= 9; index++) await bus.publish('reading', index);
  await textOf(operators).toBe('RxJS stock operators 10 in 9 out|batch operator 9 in 2 out');
  await textOf(card('Pipeline')).toMatch(/8 handled −1 still pending$/);

  await page.goto(`${url}/#/handlers/listener?name=quiet`);
  await textOf(card('Pipeline')).toContain('Operators its pipe 1 −9 debounced');
  await bus.shutdown();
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
  await textOf(page.locator('.tile', { hasText: 'Waiting now' })).toBe('Waiting now 3 3 for concurrency');
  await textOf(card('Pipeline')).toMatch(/−3 waiting for concurrency.* 0 handled −2 still running$/);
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
  await textOf(card('Pipeline')).toMatch(/0 handled −1 in a retry pause$/);
  await textOf(page.locator('.tile').last()).toBe('Run p95 – A run failed, and will be tried again');
  await page.getByRole('link', { name: 'Failures' }).click();
  await page.locator('summary').click();
  await textOf(page.locator('pre')).toMatch(
    /Caused by AggregateError Among them Error: connect ECONNREFUSED Caused by \{ status: 503 \}$/,
  );
  await bus.shutdown({ timeoutMs: 0 });
});

test("an app's jobs show with their next time, on the overview and on each of its listeners", async () => {
  const jobs = () => [
    { app: 'garden', name: 'water', schedule: 'daily at 07:30', nextTime: Date.now() + 7_200_000 },
    { app: 'hall', name: 'lights off', schedule: 'once', nextTime: null },
  ];
  const { bus, url } = await served({ jobs });
  bus.on('job', () => {}, { app: 'garden', name: 'water' });
  const { card } = await visit(url);
  const rows = card('Scheduled jobs').getByRole('listitem');
  await textOf(rows).toMatch(
    /^lights off ?hall once Now due or running\|water ?garden daily at 07:30 .* in 2 h$/,
  );
  await rows.getByRole('link').click();
  await textOf(rows).toMatch(/^water.* in 2 h$/);
});
