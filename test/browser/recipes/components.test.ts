import { beforeAll, describe, expect, it } from 'vitest';
import { openPausedPage } from '../paused-page.js';
import { PATIENCE } from '../site.js';
import { withChromium } from '../../support/browser.js';
import { bundleWithBlocks } from '../../frameworks/blocks.js';
import { holdRequests } from './held-requests.js';

const MOUNTS = {
  React: `import Shop from './shop.js'; import { StrictMode } from 'react';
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
  await page.route('http://headgate.invalid/', (route) =>
    route.fulfill({ contentType: 'text/html; charset=utf-8', body: '<!doctype html><main></main>' }),
  );
  const { nextRequest } = await holdRequests(page, /\/(search|draft)/);
  await page.goto('http://headgate.invalid/');
  await page.addScriptTag({
    content: `var fetched = 0; { const real = fetch; fetch = (...args) => (fetched++, real(...args)); } ${script}`,
  });
  return { page, shows, nextRequest, fetched: () => page.evaluate('fetched') };
}

describe.runIf(withChromium).each(Object.entries(MOUNTS))("the guide's %s block", (_, entry) => {
  let script: string;
  beforeAll(async () => void (script = await bundleWithBlocks(entry, 'client')));

  async function openShop() {
    const { page, shows, nextRequest, fetched } = await open(script);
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
    return { page, shows, box, searchFor, lines, nextRequest, fetched };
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

  it('searches for the same text again at Enter', async () => {
    const { page, shows, box, searchFor, nextRequest } = await openShop();
    await (await searchFor('a')).fulfill({ status: 500 });
    await shows('Failed');
    await box.press('Enter');
    await page.clock.runFor(200);
    await (await nextRequest()).fulfill({ json: ['Amazon'] });
    await shows('Amazon');
  });

  it('fails a 200 that is not an array of strings, and a search that hangs', async () => {
    const { page, shows, searchFor } = await openShop();
    for (const [index, body] of ['{"results":[]}', 'null', '[{}]', '<!doctype html>'].entries()) {
      const request = await searchFor(`query ${index}`);
      await shows('Searching…');
      await request.fulfill({ body });
      await shows('Failed');
    }
    await searchFor('hangs');
    await Promise.all([page.waitForEvent('requestfailed'), page.clock.runFor(10_000)]);
    await shows('Failed');
  });

  it('sends no request when it is unmounted during the pause', async () => {
    const { page, shows, box, fetched } = await openShop();
    await box.fill('d');
    await shows('Searching…');
    await page.clock.runFor(150);
    await page.evaluate('app.unmount()');
    await page.clock.runFor(1000);
    expect(await fetched()).toBe(0);
  });

  it('aborts the running request when it is unmounted', async () => {
    const { page, searchFor } = await openShop();
    await searchFor('d');
    await Promise.all([page.waitForEvent('requestfailed'), page.evaluate('app.unmount()')]);
    expect(await page.evaluate('app.bus.stats().backlog')).toBe(0);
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

it.runIf(withChromium)("the guide's React block searches again when <Activity> shows it again", async () => {
  const { page, shows, nextRequest } = await open(
    await bundleWithBlocks(
      `import Shop from './shop.js'; import { Activity } from 'react';
      import { createRoot } from 'react-dom/client';
      const root = createRoot(document.querySelector('main'));
      export const render = (mode) => root.render(<Activity mode={mode}><Shop /></Activity>);
      render('visible');`,
      'client',
    ),
  );
  await page.getByLabel('Search').fill('d');
  await shows('Searching…');
  await page.clock.runFor(200);
  await nextRequest();
  await Promise.all([page.waitForEvent('requestfailed'), page.evaluate("app.render('hidden')")]);
  await page.evaluate("app.render('visible')");
  await expect.poll(() => page.evaluate('app.bus.stats().backlog'), PATIENCE).toBe(1);
  await page.clock.runFor(200);
  await (await nextRequest()).fulfill({ json: ['Danube'] });
  await shows('1 found');
});

it.runIf(withChromium)("the guide's Svelte store shows the price", async () => {
  const { page, shows } = await open(
    await bundleWithBlocks(
      `import Price from './svelte-store.js'; import { mount } from 'svelte';
      mount(Price, { target: document.querySelector('main') });`,
      'client',
    ),
  );
  await shows('Price: 0');
  await page.evaluate("app.bus.publish('price', 250)");
  await shows('Price: 250');
});

describe.runIf(withChromium)("the guide's editor", () => {
  let script: string;
  beforeAll(async () => {
    const entry = `import Editor from './editor.js'; import { createRoot } from 'react-dom/client';
      createRoot(document.querySelector('main')).render(<Editor />);`;
    script = await bundleWithBlocks(entry, 'client');
  });

  it.each([
    [204, 'Saved', '() => { throw new Error(); }'],
    [500, 'Not saved', '() => {}'],
  ])(
    "sends the last edit, and on a %i says '%s', whatever another listener does",
    async (status, said, other) => {
      const { page, shows, nextRequest } = await open(script);
      await page.evaluate(`void app.bus.on('edit', ${other})`);
      await page.getByLabel('Draft').pressSequentially('flow');
      await (await nextRequest()).fulfill({ status: 204 });
      const last = await nextRequest();
      expect(last.request().postData()).toBe('flow');
      expect(await page.getByRole('status').innerText()).toBe('Saving…');
      await last.fulfill({ status });
      await shows(said);
    },
  );

  it('gives a save that hangs 10 s, and then sends the next', async () => {
    const { page, shows, nextRequest } = await open(script);
    await page.getByLabel('Draft').pressSequentially('ab');
    await nextRequest();
    await Promise.all([page.waitForEvent('requestfailed'), page.clock.runFor(10_000)]);
    expect((await nextRequest()).request().postData()).toBe('ab');
    await shows('Saving…');
    await page.clock.runFor(10_000);
    await shows('Not saved');
  });
});
