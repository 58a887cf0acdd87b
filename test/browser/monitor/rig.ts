import { createBus, type Bus, type BusOptions } from 'headgate';
import { startMonitor, type ServerOptions } from 'headgate/monitor';
import type { BrowserContextOptions, Locator, Page } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { openPage, withChromium } from '../../support/browser.js';
import { latch } from '../../support/core.js';

export const browserTest = test.runIf(withChromium);

export const eventually = <T>(read: () => Promise<T>) => expect.poll(read, { timeout: 30_000 });

export const textOf = (locator: Locator) =>
  eventually(async () => (await locator.allInnerTexts()).join('|').replace(/\s+/g, ' ').trim());

/** Opens the page. The test fails if the page throws, breaks its own policy, or asks another server. */
export async function visit(url: string, options: BrowserContextOptions = {}) {
  return visitIn(await openPage(options), url);
}

export async function visitIn(page: Page, url: string) {
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => line.text().includes('Content Security Policy') && faults.push(line.text()));
  page.on(
    'request',
    (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()),
  );
  onTestFinished(() => expect(faults).toEqual([]));
  await page.goto(url);
  const row = (name: string) =>
    page.getByRole('row').filter({ has: page.getByRole('link', { name, exact: true }) });
  const card = (name: string) => page.getByRole('region', { name, exact: true });
  const cell = (name: string, column: string) => row(name).locator(`[data-label="${column}"]`);
  const tile = (label: string) =>
    page.locator('.tile', { has: page.getByText(label, { exact: true }) }).locator('.value');
  const step = (title: string) =>
    card('Pipeline')
      .getByRole('listitem')
      .filter({ has: page.getByText(title, { exact: true }) })
      .locator('.result');
  return {
    page,
    row,
    card,
    cell,
    tile,
    step,
    dropCell: (name: string) => cell(name, 'Backpressure Dropped'),
  };
}

/** A real bus with one slot, and its monitor. */
export async function served(
  options: ServerOptions = {},
  setUp: (bus: Bus) => unknown = () => {},
  busOptions: BusOptions = {},
) {
  const bus = createBus({ maxConcurrentDispatches: 1, stallWarningMs: null, onError() {}, ...busOptions });
  await setUp(bus);
  const monitor = await startMonitor(bus, { port: 0, intervalMs: 100, ...options });
  onTestFinished(monitor.close);
  bus.on('hold', ({ data }) => data, { name: 'hog' });

  /** Takes the slot, until the function that it returns is called. */
  function saturate() {
    const { opened, open } = latch();
    const held = bus.publish('hold', opened);
    return () => (open(), held);
  }

  async function publish(topic: string, { runs = 0, drops = 0 }) {
    for (let index = 0; index < runs; index++) await bus.publish(topic, index);
    const release = saturate();
    for (let index = 0; index < drops; index++) await bus.publish(topic, index);
    await release();
  }
  return { bus, ...monitor, saturate, publish };
}
