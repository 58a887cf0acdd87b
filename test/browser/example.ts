import { mkdtempSync, rmSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build, preview, type Plugin } from 'vite';
import { beforeAll, expect } from 'vitest';
import { PATIENCE, run, type Tab } from './site.js';

/** Builds the example page, and serves it to the tests of a `describe`. `onPut` stands before its own server. */
export function serveExample() {
  const example = { url: '', onPut: (_request: IncomingMessage, next: () => void) => next() };
  const spy: Plugin = {
    name: 'spy',
    enforce: 'pre',
    configurePreviewServer: ({ middlewares }) =>
      void middlewares.use((request, _, next) =>
        request.method === 'PUT' ? example.onPut(request, next) : next(),
      ),
  };
  beforeAll(async () => {
    const outDir = mkdtempSync(join(tmpdir(), 'headgate-'));
    const config = {
      root: join(import.meta.dirname, '../../examples/frontend'),
      logLevel: 'error' as const,
      build: { outDir, emptyOutDir: true },
      preview: { host: '127.0.0.1', port: 0 },
      plugins: [spy],
    };
    await build(config);
    const server = await preview(config);
    example.url = server.resolvedUrls!.local[0];
    return async () => {
      await server.close();
      rmSync(outDir, { recursive: true });
    };
  });
  return example;
}

const shows = (tab: Tab, text: string) =>
  expect.poll(() => tab.evaluate('document.body.innerText'), PATIENCE).toContain(text);

async function writeNote(tab: Tab, title: string, text: string) {
  await run(
    tab,
    `for (const [name, value] of ${JSON.stringify(Object.entries({ title, text }))}) {
      document.querySelector('input[name=' + name + ']').select();
      document.execCommand('insertText', false, value);
    }
    document.querySelector('button').click();`,
  );
  await shows(tab, `Stored “${text}”`);
}

/** Writes 20 edits of 5 notes offline in two tabs, reloads one, goes online, and closes a tab during a request. */
export async function syncsOfflineNotes(
  example: ReturnType<typeof serveExample>,
  openProfile: () => Promise<{ newPage(): Promise<Tab>; setOffline(offline: boolean): Promise<unknown> }>,
) {
  const profile = await openProfile();
  const tabs = [await profile.newPage(), await profile.newPage()];
  for (const tab of tabs) {
    await tab.goto(example.url);
    await run(tab, 'await navigator.serviceWorker.ready');
  }

  const received: Record<string, string[]> = {};
  let hungTab: number | undefined;
  let requests = 0;
  example.onPut = (request, next) => {
    const title = new URL(request.url!, example.url).searchParams.get('title')!;
    if (++requests === 8) return void (hungTab = Number(request.headers['x-tab']));
    next();
    // Only now, since the server must be the one that begins to read.
    request.on('data', (text) => (received[title] ??= []).push(String(text)));
  };

  await profile.setOffline(true);
  for (const tab of tabs) await shows(tab, 'Offline.');
  const written: Record<string, string[]> = {};
  for (let edit = 0; edit < 20; edit++) {
    const [title, text] = [`note ${edit % 5}`, `edit ${edit}`];
    await writeNote(tabs[edit % 2], title, text);
    (written[title] ??= []).push(text);
  }
  await tabs[0].reload();
  await shows(tabs[0], 'Offline. Not yet sent: 20');
  expect(requests).toBe(0);

  for (const [index, tab] of tabs.entries()) {
    await run(
      tab,
      `const real = fetch; fetch = (url, init) => real(url, { ...init, headers: { 'x-tab': ${index} } })`,
    );
  }
  await profile.setOffline(false);
  await expect.poll(() => hungTab, PATIENCE).toBeDefined();
  await tabs[hungTab!].close();

  const left = tabs[1 - hungTab!];
  await shows(left, 'Online. Not yet sent: 0');
  for (const [title, texts] of Object.entries(written)) {
    // What the closed tab had sent and not yet acknowledged is sent again, so the edits may start over once.
    const startsOver = received[title].findIndex((text, at) => text !== texts[at]);
    const sentAgain = startsOver < 0 ? [] : texts.slice(texts.indexOf(received[title][startsOver]));
    expect(received[title]).toEqual([
      ...texts.slice(0, startsOver < 0 ? undefined : startsOver),
      ...sentAgain,
    ]);
    expect(new Set(received[title])).toEqual(new Set(texts));
  }
  for (const texts of Object.values(written)) await shows(left, texts.at(-1)!);
}
