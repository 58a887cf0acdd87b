// Faults that only Chromium lets a test cause.
import type { Page } from 'playwright-core';
import { beforeAll, describe, expect, it } from 'vitest';
import { openChromiumProfile, openPage, withChromium } from '../support/browser.js';
import { bundleQueue, isDrained, logs, refusalOf } from './indexed-db-cases.js';
import { openSite, PATIENCE, run, worker } from './site.js';

describe.runIf(withChromium)('in Chromium', () => {
  let script: string;
  beforeAll(async () => void (script = await bundleQueue()));

  async function site() {
    const { url, openTab } = await openSite(openChromiumProfile, script);
    const tab = (await openTab()) as Page;
    return { url, openTab, tab, devTools: await tab.context().newCDPSession(tab) };
  }

  it("takes over a crashed tab's events", async () => {
    const { openTab, tab, devTools } = await site();
    await run(tab, `await work(never); await bus.publish('job', 1)`);
    await logs(tab, [1]);
    const other = await openTab();
    await run(other, 'await work()');
    devTools.send('Page.crash').catch(() => {});
    await logs(other, [1]);
  });

  it('refuses a publish at a full quota, and still drains what was confirmed', async () => {
    const { url, tab, devTools } = await site();
    await devTools.send('Storage.overrideQuotaForOrigin', { origin: url, quotaSize: 300_000 });
    await run(tab, 'await work(never)');
    const noise = 'crypto.getRandomValues(new Uint32Array(4000)).join()';
    let stored = 0;
    let refusal;
    while ((refusal = await refusalOf(tab, noise)) === 'stored' && stored < 100) stored++;
    expect(refusal).toMatch(/^refused: Cannot publish 'job': .*the site's storage quota is full/);
    expect(stored).toBeGreaterThan(2);

    await devTools.send('Storage.overrideQuotaForOrigin', { origin: url, quotaSize: 1 });
    await tab.reload();
    await run(tab, 'await work()');
    await isDrained(tab);
    expect(await tab.evaluate('log.length')).toBe(stored);
  });

  it('keeps the order of each key at a full quota, through a pause and failures', async () => {
    const { url, tab, devTools } = await site();
    const options = `{ mode: 'queued', key: ({ key }) => key, pauseWhile: offline$ }`;
    await tab.context().setOffline(true);
    await run(
      tab,
      `const failed = new Set();
      self.done = { a: [], b: [] };
      await work(({ key, data }) => {
        if (data % 3 === 0 && !failed.has(data)) throw (failed.add(data), new Error('no'));
        done[key].push(data);
      }, ${options});
      for (let n = 0; n < 10; n++) await bus.publish('job', n, { key: n % 2 ? 'b' : 'a' });`,
    );
    await devTools.send('Storage.overrideQuotaForOrigin', { origin: url, quotaSize: 1 });
    await expect.poll(() => refusalOf(tab), PATIENCE).toContain('quota is full');
    await tab.context().setOffline(false);
    await isDrained(tab);
    expect(await tab.evaluate('done')).toEqual({ a: [0, 2, 4, 6, 8], b: [1, 3, 5, 7, 9] });
  });

  it("goes on after the site's data is cleared", async () => {
    const { url, tab, devTools } = await site();
    await run(tab, 'await work()');
    await devTools.send('Storage.clearDataForOrigin', { origin: url, storageTypes: 'indexeddb' });
    await expect.poll(() => tab.evaluate('warnings.join()'), PATIENCE).toContain("to clear a site's data");
    await run(tab, `await bus.publish('job', 1)`);
    await logs(tab, [1]);
  });

  it('says what a page lacks that is not a secure context', async () => {
    const page = await openPage();
    await page.route('**/*', (route) => route.fulfill({ contentType: 'text/html', body: '<!doctype html>' }));
    await page.goto('http://headgate.invalid/');
    await page.addScriptTag({ content: script });
    expect(await refusalOf(page)).toMatch(
      /^refused: .*Web Locks, which a browser has on HTTPS and on localhost/,
    );
  });

  it('online$ follows the network, on a page and in a worker', async () => {
    const { tab } = await site();
    await run(
      tab,
      `online$.subscribe((online) => warnings.push(online));
      ${worker('online$.subscribe((online) => postMessage(online))')}.onmessage = ({ data }) => log.push(data);`,
    );
    await logs(tab, [true]);
    await tab.context().setOffline(true);
    await logs(tab, [true, false]);
    await tab.context().setOffline(false);
    await logs(tab, [true, false, true]);
    expect(await tab.evaluate('warnings')).toEqual([true, false, true]);
  });
});
