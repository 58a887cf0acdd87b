// The guide's modules under Vite's development server, as a user would run them.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { createServer, type ViteDevServer } from 'vite';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import base from '../../../vitest.config.js';
import { PATIENCE } from '../site.js';
import { openChromiumProfile, openPage, withChromium } from '../../support/browser.js';
import { writeFiles } from '../../support/command.js';
import { writeBlocks } from '../../frameworks/blocks.js';
import { holdRequests } from './held-requests.js';

/** A page on which the exports of these modules are globals. */
const pageWith = (...modules: string[]) =>
  `<!doctype html><script type="module">
    ${modules.map((name, index) => `import * as m${index} from './${name}.ts'; Object.assign(self, m${index});`).join('')}
  </script>`;

describe.runIf(withChromium)("the guide's", () => {
  let folder: string;
  let server: ViteDevServer;
  beforeAll(async () => {
    folder = writeBlocks('client');
    writeFiles(folder, {
      'save.html': pageWith('bus', 'save'),
      'queue.html': pageWith('queue'),
      'tabs.html': pageWith('bus', 'tabs'),
      'primes.html': pageWith('primes'),
    });
    server = await createServer({
      root: folder,
      cacheDir: join(folder, '.vite'),
      configFile: false,
      logLevel: 'error',
      resolve: base.resolve,
      optimizeDeps: { noDiscovery: true, include: ['rxjs', 'rxjs/fetch', 'idb'] },
      server: { host: '127.0.0.1', port: 0, fs: { strict: false } },
    });
    await server.listen();
  });
  afterAll(() => server.close());

  const urlOf = (name: string) => `${server.resolvedUrls!.local[0]}${name}.html`;

  function edit(name: string, addition: string) {
    appendFileSync(join(folder, name), `\n${addition}`);
  }

  it('save.ts, hot-reloaded during a save, loses no edit, overlaps no saves and leaves one listener', async () => {
    const page = await openPage();
    const { requests, nextRequest } = await holdRequests(page, /\/draft/);
    const connected = page.waitForEvent('console', (line) => line.text().includes('[vite] connected'));
    const socket = page.waitForEvent('websocket');
    await page.goto(urlOf('save'));
    await connected;
    const publish = (text: string) => page.evaluate(`void bus.publish('edit', '${text}')`);

    await publish('a');
    const first = await nextRequest();
    const told = (await socket).waitForEvent('framereceived', ({ payload }) => payload.includes('update'));
    edit('save.ts', 'self.reloaded = true;');
    await told;
    await publish('ab');
    expect([await page.evaluate('bus.stats().inFlight'), requests]).toEqual([1, []]);
    await first.fulfill({ status: 204 });
    const second = await nextRequest();
    expect(second.request().postData()).toBe('ab');
    await second.fulfill({ status: 204 });

    await page.waitForFunction('self.reloaded');
    await publish('abc');
    expect(await page.evaluate('bus.listeners()')).toMatchObject([{ id: 2, received: 1 }]);
    expect((await nextRequest()).request().postData()).toBe('abc');
  });

  it('queue.ts keeps edits while offline and through a reload, and gives up only on a 400', async () => {
    const page = await openPage();
    const { requests, nextRequest } = await holdRequests(page, /\/notes\//);
    await page.goto(urlOf('queue'));
    await page.context().setOffline(true);
    await page.waitForFunction('!navigator.onLine');
    for (const text of ['one', 'two', 'three']) await page.evaluate(`saveNote({ id: 'a', text: '${text}' })`);
    await page.goto('about:blank');
    expect(requests).toEqual([]);

    await page.context().setOffline(false);
    await page.goto(urlOf('queue'));
    const sent = [];
    for (const status of [503, 204, 400, 204]) {
      const route = await nextRequest();
      sent.push(route.request().postData());
      await route.fulfill({ status });
    }
    expect(sent).toEqual(['one', 'one', 'two', 'three']);
  });

  it('tabs.ts brings a price to another tab once', async () => {
    const profile = await openChromiumProfile();
    const tabs = [await profile.newPage(), await profile.newPage()];
    for (const tab of tabs) {
      await tab.goto(urlOf('tabs'));
      await tab.evaluate(`self.log = []; void bus.on('*', ({ data }) => log.push(data))`);
    }
    await tabs[0].evaluate(`bus.publish('query', 'own'), bus.publish('price', 1)`);
    await expect.poll(() => tabs[1].evaluate('log'), PATIENCE).toEqual([1]);
    await tabs[1].evaluate(`bus.publish('price', 2)`);
    await expect.poll(() => tabs[0].evaluate('log'), PATIENCE).toEqual(['own', 1, 2]);
  });

  it('primes.ts gets its primes from the worker', async () => {
    const page = await openPage();
    const printed: string[] = [];
    page.on('console', (line) => line.type() === 'log' && printed.push(line.text()));
    await page.goto(urlOf('primes'));
    await expect.poll(() => printed.at(-1), PATIENCE).toBe('97');
    expect(printed).toHaveLength(25);
  });
});
