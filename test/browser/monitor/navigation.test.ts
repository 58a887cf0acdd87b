import type { Bus } from 'headgate';
import { App, createAppHost } from 'headgate/apps';
import type { Locator, Page } from 'playwright-core';
import { expect } from 'vitest';
import { openPage } from '../../support/browser.js';
import { browserTest as test, eventually, served, textOf, visit, visitIn } from './rig.js';

class Energy extends App {
  override onInitialize() {
    this.bus.on('power', () => {}, { name: 'meter & co?' });
  }
}

const addSensors = (bus: Bus) => {
  for (let index = 1; index <= 250; index++) bus.on('sensor', () => {}, { name: `sensor ${index}` });
};
const scrollY = (page: Page) => page.evaluate(() => Math.round(window.scrollY));

/** Whether nothing covers it. */
const isInSight = (locator: Locator) =>
  locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });

test("a listener's address outlasts a reload of its app, and a restart that changes every id", async () => {
  const first = await served();
  const host = createAppHost(first.bus);
  await host.load('energy', Energy);
  const { page } = await visit(`${first.url}/#/handlers/2`);
  const missing: string[] = [];
  await textOf(page.locator('h1')).toBe('meter & co?');
  await page.getByRole('link', { name: 'Failures' }).click();
  await host.load('energy', Energy);
  await first.bus.publish('power', 0);
  await page.goBack();
  await textOf(page.locator('.tile').first()).toContain('Received 1');

  await host.unload('energy');
  await textOf(page.locator('.empty strong').first()).toBe('This listener is gone');
  page.on('request', (request) => request.url().includes('/listeners/') && missing.push(request.url()));
  for (let beat = 0; beat < 3; beat++) await page.waitForRequest(/failure-groups/);
  expect(missing).toEqual([]);

  await first.close();
  await served({ port: Number(new URL(first.url).port) }, async (bus) => {
    addSensors(bus);
    await createAppHost(bus).load('energy', Energy);
  });
  await page.reload();
  await textOf(page.locator('h1')).toBe('meter & co?');
});

test("with the focus in the table, a reloaded app's rows show zero and a new listener joins", async () => {
  const { bus, url } = await served();
  const host = createAppHost(bus);
  await host.load('energy', Energy);
  await bus.publish('power', 0);
  const { page, row, cell } = await visit(`${url}/#/handlers`);
  await textOf(cell('meter & co?', 'Handled')).toBe('1');
  await row('meter & co?').getByRole('link').focus();
  await page.keyboard.press('Shift+Tab');
  await host.load('energy', Energy);
  bus.on('new', () => {});
  await textOf(cell('meter & co?', 'Handled')).toBe('0');
  await row('new').waitFor();
  await textOf(page.locator(':focus')).toBe('hog');
});

test('Next is near and starts at the top, Back returns to the place, and a reload keeps the search', async () => {
  const { url } = await served({}, addSensors);
  const { page, row } = await visit(`${url}/#/handlers`, { viewport: { width: 1400, height: 700 } });
  const focused = page.locator(':focus');
  await page.getByRole('searchbox').fill('sensor');
  await textOf(page.locator('.pager .note')).toBe('1–100 of 250');
  await page.keyboard.press('Tab');
  await page.keyboard.press('Tab');
  await textOf(focused).toBe('Next');
  await row('sensor 100').scrollIntoViewIfNeeded();
  await page.keyboard.press('Enter');
  await row('sensor 101').waitFor();
  expect(await isInSight(row('sensor 101').getByRole('link'))).toBe(true);

  await row('sensor 170').getByRole('link').focus();
  for (let step = 0; step < 15; step++) {
    await page.keyboard.press('Shift+Tab');
    expect(await isInSight(focused), 'under the headings').toBe(true);
  }
  for (let step = 0; step < 20; step++) {
    await page.keyboard.press('Tab');
    expect(await isInSight(focused), 'under the pager').toBe(true);
  }

  const place = await scrollY(page);
  await page.keyboard.press('Enter');
  await textOf(page.locator('h1')).toBe('sensor 175');
  await eventually(() => scrollY(page)).toBe(0);
  await page.goBack();
  await textOf(focused).toBe('sensor 175');
  expect(await scrollY(page)).toBe(place);

  await page.reload();
  await textOf(page.locator('.pager .note')).toBe('101–200 of 250');
  expect(await page.getByRole('searchbox').inputValue()).toBe('sensor');
});

test('after Back the order is live again, and while the keyboard holds it the page says so', async () => {
  const { url, publish } = await served({}, (bus) => {
    for (let index = 1; index <= 2000; index++)
      bus.on(`s${index}`, () => {}, { backpressure: 'drop_newest' });
  });
  const { page } = await visit(`${url}/#/handlers`);
  const [names, focused, sign] = [page.locator('tbody a'), page.locator(':focus'), page.locator('.held')];
  await names.nth(4).click();
  await textOf(page.locator('h1')).toBe('s5');
  await page.goBack();
  await textOf(focused).toBe('s5');
  await publish('s1500', { drops: 900 });
  await textOf(names.first()).toBe('s1500');
  await publish('s5', { drops: 901 });
  await textOf(names.first()).toBe('s5');
  await textOf(focused).toBe('s5');

  await page.keyboard.press('Tab');
  await publish('s1600', { drops: 902 });
  await textOf(sign).toMatch(/^The order is held until you press Escape/);
  expect([await names.first().innerText(), await names.count()]).toEqual(['s5', 100]);
  await page.keyboard.press('Escape');
  await textOf(names.first()).toBe('s1600');
  await textOf(sign).toBe('');
});

test('a page that resumes on a frozen process does not say Live', async () => {
  const { url } = await served();
  const { page } = await visit(url);
  const state = page.getByRole('status');
  await textOf(state).toBe('Live');
  await page.getByRole('button', { name: 'Pause updates' }).click();
  await page.route('**/api/**', () => {});
  await page.getByRole('button', { name: 'Resume updates' }).click();
  expect(await state.innerText()).not.toBe('Live');
  await textOf(page.getByRole('alert')).toMatch(/^The monitor is not answering\. These figures are from /);
  await page.getByRole('link', { name: 'Failures' }).click();
  await textOf(page.locator('.empty strong')).toBe('This cannot be loaded');
});

test('while disconnected the banner stays in sight, and a view that needs the server says so', async () => {
  const { url, close } = await served({}, addSensors);
  const { page, row } = await visit(`${url}/#/handlers`);
  await row('sensor 90').scrollIntoViewIfNeeded();
  await close();
  await textOf(page.getByRole('alert')).toContain('The connection is lost');
  expect(await isInSight(page.getByRole('alert'))).toBe(true);
  await row('sensor 90').getByRole('link').click();
  await textOf(page.locator('.empty strong')).toBe('This cannot be loaded|This cannot be loaded');
});

test('the 33rd client is told why, and joins when another leaves', async () => {
  const { url } = await served();
  const feeds = await Promise.all(Array.from({ length: 32 }, () => fetch(`${url}/api/feed`)));
  const { page } = await visit(url);
  await textOf(page.locator('.empty')).toMatch(/^Too many pages are open The feed already has 32 clients/);
  await Promise.all(feeds.map(({ body }) => body!.cancel()));
  await textOf(page.getByRole('status')).toBe('Live');
});

test('the sign-in form takes the focus, and goes when the monitor comes back with no token', async () => {
  const { url, close } = await served({ token: 'open-sesame' });
  const { page } = await visit(url);
  await page.locator('#token:focus').waitFor();
  await close();
  await served({ port: Number(new URL(url).port) });
  await textOf(page.getByRole('status')).toBe('Live');
  expect(await page.locator('form, [aria-label="Sign out"]').count()).toBe(0);
});

test('follows a change of address that comes before the first paint', async () => {
  const { url } = await served();
  const page = await openPage({});
  await page.addInitScript(() => {
    new MutationObserver((_, observer) => {
      if (!document.querySelector('nav')) return;
      observer.disconnect();
      location.hash = '#/failures';
    }).observe(document, { childList: true, subtree: true });
  });
  await visitIn(page, url);
  await textOf(page.locator('h1')).toBe('Failures');
});
