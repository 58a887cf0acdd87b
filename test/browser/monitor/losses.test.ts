import { join } from 'node:path';
import type { Bus } from 'headgate';
import { openStore } from 'headgate/sqlite';
import Database from 'libsql';
import { expect, onTestFinished } from 'vitest';
import { folderWith } from '../../support/command.js';
import { latch, never } from '../../support/core.js';
import { browserTest as test, eventually, served, textOf, visit } from './rig.js';
import { fail } from '../../monitor/rig.js';

async function open(path: string) {
  const store = await openStore(path);
  onTestFinished(() => store.close());
  return store;
}

async function timeOutOnce(bus: Bus) {
  bus.on('slow', (_, ctx) => ctx.sleep(60_000), { name: 'slow', timeoutMs: 1 });
  await bus.publish('slow', 0);
}

async function send(bus: Bus, topic: string, times: number) {
  for (let index = 0; index < times; index++) await bus.publish(topic, index);
}

test('after a restart, one timeout is listed beside the 1,300 failures that followed it', async () => {
  const store = await open(join(folderWith({}), 'headgate.db'));
  const before = await served({ store });
  await timeOutOnce(before.bus);
  before.bus.on('noisy', fail('no'));
  await send(before.bus, 'noisy', 1300);
  await before.close();

  const { page } = await visit(`${(await served({ store })).url}/#/failures`);
  await textOf(page.locator('summary')).toMatch(/^Error no 1,300 times\|HandlerTimeoutError .* once$/);
});

test('a lone timeout is on the first page among 1,300 other errors; they can be paged and searched, and an opened one stays as it is while more come', async () => {
  const { bus, url } = await served();
  await timeOutOnce(bus);
  for (const name of ['mail', 'billing'])
    bus.on('order', ({ data }) => fail(`no order ${String(data)}`)(), { name });
  await send(bus, 'order', 650);
  const { page } = await visit(`${url}/#/failures`);
  await textOf(page.locator('.toolbar .note')).toBe('1,301 failures in 103 groups');
  expect((await page.locator('summary').allInnerTexts()).slice(0, 5).join()).toContain('HandlerTimeoutError');
  for (let turn = 0; turn < 4; turn++) await page.getByRole('button', { name: 'Next' }).click();
  await textOf(page.locator('.pager .note')).toBe('101–103 of 103');
  await page.getByRole('searchbox').fill('timeout');
  await textOf(page.locator('.toolbar .note')).toBe('1 failure in 1 group');
  await page.getByRole('searchbox').fill('');
  await eventually(() => page.locator('summary').count()).toBe(25);

  await page.locator('summary').nth(1).click();
  const opened = page.locator('details[open]');
  const look = async () => [await opened.locator('.particulars').innerText(), await opened.boundingBox()];
  const before = await look();
  await send(bus, 'order', 200);
  await textOf(page.locator('.toolbar .note')).toContain('1,701 failures');
  expect(await look()).toEqual(before);
  expect(await page.locator('summary').count()).toBe(25);
});

test('an overflow is a loss on the overview, and the columns add up', async () => {
  const { bus, url } = await served({}, undefined, { maxConcurrentDispatches: 200 });
  const { opened, open } = latch();
  bus.on('job', () => opened, { name: 'line', mode: 'queued', maxQueued: 5 });
  bus.on('job', () => opened, { name: 'latest', mode: 'restart' });
  const sent = Array.from({ length: 100 }, (_, index) => bus.publish('job', index));
  open();
  await Promise.all(sent);

  const { page, card, row } = await visit(url);
  await textOf(page.locator('.tile', { hasText: 'Lost' })).toBe('Lost 94 0 dropped, 94 overflowed');
  await textOf(card('Dropping or late').getByRole('listitem').first()).toMatch(/^line job 94 OVERFLOWED/);
  await textOf(card('Outcomes')).toMatch(/200 deliveries settled Handled 7 .* Overflowed 94 Cancelled 99 /);

  await page.getByRole('link', { name: 'Handlers' }).click();
  const counts = (name: string) =>
    textOf(row(name).locator('td.number:not(.col-wait, .col-run, .col-dropped)'));
  await textOf(page.locator('thead')).toContain(
    'Received Handled Failed Cancelled Skipped Overflowed Pending',
  );
  await counts('line').toBe('100|6|0|0|0|94|0');
  await counts('latest').toBe('100|1|0|99|0|0|0');
});

test('the overview owns up to the losses of a listener that has gone', async () => {
  const { bus, url, publish } = await served();
  const meter = bus.on('power', () => {}, { backpressure: 'drop_newest' });
  await publish('power', { drops: 3 });
  meter.unsubscribe();
  await textOf((await visit(url)).card('Dropping or late')).toContain(
    '3 lost by listeners that were since removed',
  );
});

test('of two unnamed listeners on one pattern, the second gets its own errors and its own blame', async () => {
  const { bus, url } = await served();
  bus.on('job', () => {});
  bus.on('job', ({ data }) => (data === 'hold' ? never() : fail('no')()));
  bus.on('power', () => {}, { name: 'meter', backpressure: 'drop_newest' });
  await bus.publish('job', 'throw');
  void bus.publish('job', 'hold');
  await expect.poll(() => bus.running()).toMatchObject([{ listenerId: 3 }]);
  await bus.publish('power', 0);

  const { page, card, row } = await visit(`${url}/#/handlers`);
  await row('job #2').waitFor();
  await row('job').getByRole('link').click();
  await textOf(card('Recent errors')).toContain('No failures');
  await page.goto(`${url}/#/handlers/listener?name=meter`);
  await card('Why it dropped').getByRole('link').click();
  await textOf(page.locator('h1')).toBe('job #2');
  await textOf(card('Recent errors').locator('summary')).toBe('Error no once');
});

test('a store that cannot be read is not said to be empty, and one that is only locked is read', async () => {
  const path = join(folderWith({}), 'headgate.db');
  const real = await open(path);
  const before = await served({ store: real });
  await timeOutOnce(before.bus);
  await before.close();

  const other = new Database(path);
  onTestFinished(() => void other.close());
  other.exec('BEGIN IMMEDIATE');
  let readable = false;
  const store = {
    ...real,
    failureHistory: (limit: number) =>
      readable ? real.failureHistory(limit) : Promise.reject(new Error('locked')),
  };
  const { url, close } = await served({ store, onWarning() {} });
  const { page } = await visit(`${url}/#/failures`);
  await textOf(page.locator('main')).toMatch(/has not been read.* None since the monitor started$/);
  readable = true;
  await textOf(page.locator('summary')).toMatch(/^HandlerTimeoutError/);
  await textOf(page.getByRole('alert')).toContain('is locked');
  other.exec('COMMIT');
  await close();
});
