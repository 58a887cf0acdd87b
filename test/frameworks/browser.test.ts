import type { Route } from 'playwright-core';
import { beforeAll, describe, expect, it } from 'vitest';
import { openPausedPage } from '../browser/paused-page.js';
import { withChromium } from '../support/browser.js';
import { bundleWithBlocks } from './blocks.js';

const PATIENCE = { timeout: 30_000 };

const MOUNTS = {
  React: `import Shop from './react.js'; import { StrictMode } from 'react';
    import { createRoot } from 'react-dom/client';
    const root = createRoot(document.querySelector('main'));
    root.render(<StrictMode><Shop /></StrictMode>);
    export const unmount = () => root.unmount();`,
  Vue: `import Shop from './vue.js'; import { createApp } from 'vue';
    const root = createApp(Shop);
    root.mount('main');
    export const unmount = () => root.unmount();`,
  Svelte: `import Shop from './svelte.js'; import * as svelte from 'svelte';
    const root = svelte.mount(Shop, { target: document.querySelector('main') });
    export const unmount = () => svelte.unmount(root);`,
};

/** Runs a script on a page whose server is the test: each request waits until the test answers it. */
async function open(script: string) {
  const { page, shows } = await openPausedPage();
  const requests: Route[] = [];
  await page.route('**/*', (route) =>
    route.request().isNavigationRequest()
      ? route.fulfill({ contentType: 'text/html; charset=utf-8', body: '<!doctype html><main></main>' })
      : void requests.push(route),
  );
  await page.goto('http://headgate.invalid/');
  await page.addScriptTag({ content: script });
  const nextRequest = async () => {
    await expect.poll(() => requests.length, PATIENCE).toBeGreaterThan(0);
    return requests.shift()!;
  };
  return { page, shows, nextRequest };
}

describe.runIf(withChromium).each(Object.entries(MOUNTS))("the guide's %s block", (_, entry) => {
  let script: string;
  beforeAll(async () => void (script = await bundleWithBlocks(entry, 'client')));

  async function openShop() {
    const { page, shows, nextRequest } = await open(script);
    await expect.poll(() => page.evaluate('app.bus.listeners().length'), PATIENCE).toBe(2);
    const box = page.getByLabel('Search');
    async function searchFor(text: string) {
      await box.fill(text);
      await page.clock.runFor(200);
      const route = await nextRequest();
      expect(new URL(route.request().url()).searchParams.get('q')).toBe(text);
      return route;
    }
    const lines = () => page.locator('p').allTextContents();
    return { page, shows, box, searchFor, lines };
  }

  it.each([
    ['a newer query', 'mekon', 'Searching…'],
    ['a cleared box', '', ''],
  ])('shows no late reply under %s', async (_, text, status) => {
    const { page, shows, box, searchFor, lines } = await openShop();
    const late = await searchFor('d');
    const aborted = page.waitForEvent('requestfailed');
    await box.fill(text);
    // The clock stands still, so the keystroke itself has done this.
    await aborted;
    await late.fulfill({ json: ['Danube'] });
    await expect.poll(lines, PATIENCE).toEqual([status, '', 'Price: 0']);

    await (await searchFor('me & kong')).fulfill({ json: ['Mekong'] });
    await shows('1 found');
    expect(await lines()).toEqual(['1 found', 'Mekong', 'Price: 0']);
  });

  it("takes neither an error's body nor a lost connection for results, and recovers", async () => {
    const { shows, searchFor, lines } = await openShop();
    await (await searchFor('a')).fulfill({ status: 500, json: ['Internal error'] });
    await shows('Failed');
    expect(await lines()).toEqual(['Failed', '', 'Price: 0']);
    const lost = await searchFor('b');
    await shows('Searching…');
    await lost.abort();
    await shows('Failed');
    await (await searchFor('c')).fulfill({ json: [] });
    await shows('0 found');
  });

  it("ends on a burst's last price, and leaves no listener when unmounted", async () => {
    const { page, shows } = await openShop();
    await page.evaluate("for (const price of [100, 101, 250]) void app.bus.publish('price', price)");
    await shows('Price: 100');
    await page.clock.runFor(100);
    await shows('Price: 250');
    await page.evaluate('app.unmount()');
    expect(await page.evaluate('app.bus.listeners()')).toEqual([]);
  });
});

it.runIf(withChromium).each([
  [204, 'Saved'],
  [500, 'Not saved'],
])("the guide's save sends the last edit, and on a %i says '%s'", async (status, said) => {
  const { page, shows, nextRequest } = await open(
    await bundleWithBlocks(
      `import { save } from './save.js';
      for (const text of ['f', 'fl', 'flow']) save(text, (status) => (document.body.textContent = status));`,
      'client',
    ),
  );
  await (await nextRequest()).fulfill({ status: 204 });
  const last = await nextRequest();
  expect(last.request().postData()).toBe('flow');
  expect(await page.textContent('body')).toBe('Saving…');
  await last.fulfill({ status });
  await shows(said);
});
