import { join } from 'node:path';
import type { Bus } from 'headgate';
import { App, createAppHost } from 'headgate/apps';
import { openStore } from 'headgate/sqlite';
import Database from 'libsql';
import { describe, expect, onTestFinished } from 'vitest';
import { folderWith } from '../../support/command.js';
import { browserTest as test, eventually, served, textOf, visit } from './rig.js';
import { fail } from '../../monitor/rig.js';

const dropper = (bus: Bus, name: string) => bus.on(name, () => {}, { name, backpressure: 'drop_newest' });

describe('the Backpressure Dropped cell', () => {
  test('is absent at zero, appears with count and rate, and vanishes after an app reload', async () => {
    class Energy extends App {
      override onInitialize() {
        this.bus.on('power', () => {}, { name: 'meter', backpressure: 'drop_newest' });
      }
    }
    const { bus, url, publish } = await served();
    const host = createAppHost(bus);
    await host.load('energy', Energy);
    dropper(bus, 'bystander');
    const { row, dropCell } = await visit(`${url}/#/handlers`);
    const handled = row('meter').locator('[data-label=Handled]');

    await publish('power', { runs: 42 });
    await textOf(handled).toBe('42');
    expect(await dropCell('meter').innerHTML()).toBe('');

    await publish('power', { drops: 38 });
    await publish('bystander', { runs: 1, drops: 1 });
    await textOf(dropCell('meter').locator('.drop-count')).toBe('38 (48%)');
    const detail = (await visit(`${url}/${await row('meter').getByRole('link').getAttribute('href')}`)).page;
    await detail.getByText('38 (48%)').waitFor();

    await host.load('energy', Energy);
    await textOf(handled).toBe('0');
    expect(await dropCell('meter').innerHTML()).toBe('');
    await textOf(dropCell('bystander')).toBe('1 (50%)');
    await detail.getByText('No events yet').waitFor();
    await textOf(detail.locator('h1')).toBe('meter');
  });

  test('marks a chronic dropper by a sign and a word, and a tiny rate as <1%', async () => {
    const { bus, url, publish } = await served();
    dropper(bus, 'often');
    dropper(bus, 'seldom');
    await publish('often', { runs: 42, drops: 38 });
    await publish('seldom', { runs: 500, drops: 1 });
    const { dropCell } = await visit(`${url}/#/handlers`);
    await textOf(dropCell('often')).toBe('38 (48%) CHRONIC');
    await textOf(dropCell('seldom')).toBe('1 (<1%)');
    expect([
      await dropCell('often').locator('svg').count(),
      await dropCell('seldom').locator('svg').count(),
    ]).toEqual([1, 0]);
  });

  test('after a restart the policy is in the database, the page reconnects, and the count is zero', async () => {
    const path = join(folderWith({}), 'headgate.db');
    async function boot(port: number) {
      const store = await openStore(path);
      onTestFinished(() => store.close());
      return { store, ...(await served({ store, port }, (bus) => dropper(bus, 'meter'))) };
    }
    const policies = () =>
      new Database(path).prepare("SELECT id, backpressure FROM listeners WHERE name = 'meter'").all();

    const first = await boot(0);
    await first.publish('meter', { runs: 1, drops: 3 });
    const { page, dropCell } = await visit(`${first.url}/#/handlers`);
    await textOf(dropCell('meter')).toBe('3 (75%)');
    await first.close();
    await first.store.close();
    await textOf(page.getByRole('alert')).toMatch(/^The connection is lost\. These figures are from /);
    await textOf(page.getByRole('status')).toBe('Disconnected');
    expect(policies()).toEqual([{ id: 1, backpressure: 'drop_newest' }]);

    await boot(Number(new URL(first.url).port));
    await textOf(page.getByRole('status')).toBe('Live');
    expect(await dropCell('meter').innerHTML()).toBe('');
    expect(await page.getByRole('alert').count()).toBe(0);
    expect(policies()).toEqual([{ id: 1, backpressure: 'drop_newest' }]);
  });
});

test('the overview says who holds the slots, and the detail who caused the drops', async () => {
  const { bus, url, publish, saturate } = await served();
  let calls = 0;
  bus.on('power', () => ++calls > 4 && fail('the display is off')(), {
    name: 'meter',
    backpressure: 'drop_newest',
  });
  await publish('power', { runs: 6, drops: 4 });
  const release = saturate();
  const { page, card } = await visit(url);

  await textOf(card('Who holds the slots').locator('tbody')).toMatch(/^hog hold 1 [\d.]+ m?s$/);
  await textOf(page.locator('.tile').first()).toContain('1 / 1 Saturated');
  await card('Slots').getByRole('img', { name: 'Slots: In use peaked at 1; Limit peaked at 1' }).waitFor();
  expect(await page.locator('canvas').count()).toBe(6);
  await release();
  await textOf(card('Who holds the slots')).toContain('No handler is running');

  await card('Dropping or late').getByRole('link', { name: 'meter' }).click();
  await textOf(card('Pipeline').locator('.result')).toBe(
    '10 in −4 dropped 6 out|6 in 6 out|6 in −2 failed 4 out',
  );
  await textOf(card('Why it dropped')).toMatch(/hog 100%$/);
  await textOf(card('Remedies')).toMatch(/More slots.*A faster handler.*Fewer events/);
  await textOf(card('Recent errors').locator('summary')).toBe('Error the display is off 2 times');
});

test('a listener that waits behind a hung handler shows at once, with who holds the slot', async () => {
  const { bus, url, saturate } = await served();
  bus.on('smoke', () => {}, { name: 'alarm' });
  const release = saturate();
  void bus.publish('smoke', 0);
  const { page, card } = await visit(url);

  await textOf(card('Dropping or late').getByRole('listitem')).toMatch(/^alarm smoke [\d.]+ s WAITING$/);
  await page.getByRole('link', { name: 'alarm' }).click();
  await textOf(card('Pipeline')).toContain('1 in 1 waiting 0 out');
  await textOf(card('Who holds the slots').getByRole('link')).toBe('hog');
  await release();
  await textOf(page.locator('.tile .flag')).toBe('Late');
  await textOf(card('Why it was late')).toMatch(/hog 100%$/);
  await textOf(card('Remedies')).toMatch(/Give alarm the option reservedSlots: 1\..* the work of hog\./);
});

test('HTML in names and errors shows as text, and no view overflows a phone', async () => {
  const html = `<img src=x onerror="document.title='ran'"></script><i>${'x'.repeat(80)}`;
  const { bus, url, publish, saturate } = await served({ payloads: true });
  bus.on(html, fail(html), { name: html, app: html, backpressure: 'drop_newest' });
  await bus.publish(html, html);
  await publish(html, { drops: 12 });
  saturate();
  const { page } = await visit(url, { viewport: { width: 360, height: 700 }, hasTouch: true });

  for (const [view, shown] of [
    ['overview', '.rows a'],
    ['handlers', 'tbody tr:first-child a'],
    ['handlers/2', 'h1'],
    ['failures', '.error bdi'],
  ] as const) {
    await page.goto(`${url}/#/${view}`);
    await textOf(page.locator(shown)).toBe(html);
    if (view === 'handlers/2' || view === 'failures') await page.locator('summary').click();
    expect(await page.locator('main img, main i').count()).toBe(0);
    expect(await page.evaluate(() => document.documentElement.scrollWidth), view).toBe(360);
  }
  expect(await page.title()).toBe('Failures · Headgate');
});

test('no cell of the table spills over, on a phone, a tablet or a laptop', async () => {
  const { bus, url, publish, saturate } = await served();
  dropper(bus, 'meter');
  bus.on('smoke', () => {}, { name: 'alarm' });
  await publish('meter', { runs: 1000, drops: 1000 });
  saturate();
  void bus.publish('smoke', 0);
  const { page, row } = await visit(`${url}/#/handlers`);
  await textOf(row('alarm')).toContain('WAITING');
  for (const width of [360, 800, 921, 1200, 1260]) {
    await page.setViewportSize({ width, height: 700 });
    const spilt = await page
      .locator('html, td')
      .evaluateAll((all) => all.filter((each) => each.scrollWidth > each.clientWidth).length);
    expect(spilt, `at ${width} px`).toBe(0);
  }
});

test('5,000 listeners can be paged, sorted and searched, by keyboard alone', async () => {
  const { bus, url, publish } = await served({ intervalMs: 500 });
  for (let index = 1; index <= 5000; index++) dropper(bus, `sensor ${index}`);
  const { page, dropCell } = await visit(`${url}/#/handlers`);
  const names = page.locator('tbody a');
  const { keyboard } = page;
  const focused = page.locator(':focus');

  await eventually(() => names.count()).toBe(100);
  await publish('sensor 4321', { drops: 2 });
  await textOf(names.first()).toBe('sensor 4321');
  await page.getByRole('button', { name: 'Next' }).press('Enter');
  await textOf(page.locator('.pager .note')).toBe('101–200 of 5,001');

  await page.getByRole('searchbox').focus();
  await keyboard.type('SENSOR 499');
  await textOf(page.locator('.toolbar .note')).toBe('15 of 5,001 listeners');
  await keyboard.press('Tab');
  await keyboard.press('Enter');
  await keyboard.press('Enter');
  await textOf(page.locator('[aria-sort=descending]')).toBe('Listener');
  await textOf(names.first()).toBe('sensor 4999');

  for (let column = 1; column < 13; column++) await keyboard.press('Tab');
  await keyboard.press('Enter');
  await textOf(names.first()).toBe('sensor 499');
  await keyboard.press('Tab');
  await publish('sensor 4995', { drops: 1 });
  await textOf(dropCell('sensor 4995')).toBe('1 (100%)');
  await textOf(names.first()).toBe('sensor 499');
  await textOf(focused).toBe('sensor 499');

  await keyboard.press('Enter');
  await textOf(page.locator('h1')).toBe('sensor 499');
  await eventually(() => focused.evaluate(({ tagName }) => tagName)).toBe('MAIN');
  await keyboard.press('Tab');
  await keyboard.press('Enter');
  await eventually(() => page.getByRole('searchbox').inputValue()).toBe('SENSOR 499');
});

test('the theme follows the system until it is chosen, and updates can be paused', async () => {
  const { bus, url } = await served();
  const { page, row } = await visit(`${url}/#/handlers`, { colorScheme: 'dark' });
  const scheme = () => eventually(() => page.evaluate(() => getComputedStyle(document.body).colorScheme));
  await scheme().toBe('dark');
  await page.getByRole('button', { name: 'Use the light theme' }).click();
  await page.reload();
  await row('hog').waitFor();
  await scheme().toBe('light');

  const feedEnded = page.waitForEvent('requestfailed');
  await page.getByRole('button', { name: 'Pause updates' }).click();
  await feedEnded;
  await textOf(page.getByRole('status')).toBe('Paused');
  dropper(bus, 'new');
  await page.getByRole('button', { name: 'Resume updates' }).click();
  await row('new').waitFor();
});

test('with a token the page asks for it once', async () => {
  const { url } = await served({ token: 'open-sesame' });
  const { page, row } = await visit(`${url}/#/handlers`);
  await page.getByLabel('Token').fill('wrong');
  await page.keyboard.press('Enter');
  await textOf(page.getByRole('alert')).toBe('That is not the token.');
  await page.getByLabel('Token').fill(' open-sesame ');
  await page.keyboard.press('Enter');
  await row('hog').waitFor();
  await page.reload();
  await row('hog').waitFor();
});

test('empty views, a failing store and a closed bus each say so', async () => {
  const store = await openStore(join(folderWith({ db: 'garbage'.repeat(1000) }), 'db'));
  const { bus, url } = await served({ store, onWarning() {} });
  const { page } = await visit(`${url}/#/failures`);
  await textOf(page.locator('.empty strong')).toBe('None since the monitor started');
  await textOf(page.getByRole('alert')).toMatch(/^Nothing is being saved\..* is corrupt/);
  await page.goto(`${url}/#/handlers/99`);
  await textOf(page.locator('.empty strong')).toBe('This listener is gone');
  await page.getByRole('link', { name: 'All handlers' }).click();
  await page.getByRole('searchbox').fill('(');
  await textOf(page.locator('.empty strong')).toBe('No listener matches');
  await bus.shutdown();
  await textOf(page.getByRole('alert').first()).toContain('The bus has shut down');
});
