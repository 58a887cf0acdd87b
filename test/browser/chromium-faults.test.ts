// Faults that only Chromium lets a test cause.
import type { Page } from 'playwright-core';
import { beforeAll, describe, expect, it } from 'vitest';
import { openChromiumProfile, openPage, withChromium } from '../support/browser.js';
import { bundleQueue, isDrained, logs, refusalOf } from './indexed-db-cases.js';
import { openSite, PATIENCE, run, worker } from './site.js';

/** The source of about 40 kB that do not compress. */
const NOISE = 'crypto.getRandomValues(new Uint32Array(4000)).join()';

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
    let stored = 0;
    let refusal;
    while ((refusal = await refusalOf(tab, NOISE)) === 'stored' && stored < 100) stored++;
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
    await devTools.send('Storage.overrideQuotaForOrigin', { origin: url, quotaSize: 500_000 });
    await tab.context().setOffline(true);
    const [stored, refusal] = await run(
      tab,
      `const failed = new Set();
      self.done = { 0: [], 1: [] };
      await work(({ key, data: { n } }) => {
        if (n % 3 === 0 && !failed.has(n)) throw (failed.add(n), new Error('no'));
        done[key].push(n);
      }, { mode: 'queued', key: ({ key }) => key, pauseWhile: offline$ });
      for (let n = 0; n < 100; n++) {
        const refusal = await bus.publish('job', { n, noise: ${NOISE} }, { key: String(n % 2) }).then(() => '', String);
        if (refusal) return [n, refusal];
      }`,
    );
    expect(refusal).toContain('quota is full');
    expect(stored).toBeGreaterThan(4);
    await tab.context().setOffline(false);
    await isDrained(tab);
    // With no room to move a failed event, the transport reconnects, and so some run again.
    for (const [key, runs] of Object.entries<number[]>(await tab.evaluate('done'))) {
      const published = Array.from({ length: stored }, (_, n) => n).filter((n) => n % 2 === Number(key));
      expect([...new Set(runs)]).toEqual(published);
      expect(runs.at(-1)).toBe(published.at(-1));
    }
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
