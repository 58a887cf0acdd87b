import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { build } from 'esbuild';
import { onTestFinished } from 'vitest';

export const PATIENCE = { timeout: 30_000 };

/** What Playwright's pages and Puppeteer's have in common. */
export interface Tab {
  goto(url: string): Promise<unknown>;
  evaluate(script: string): Promise<any>;
  reload(): Promise<unknown>;
  close(): Promise<unknown>;
}

export type OpenProfile = () => Promise<{ newPage(): Promise<Tab> }>;

/** A script for a page or a worker, in which each export of `source` is a global. */
export async function bundle(source: string) {
  const { outputFiles } = await build({
    stdin: { contents: source, resolveDir: import.meta.dirname },
    tsconfig: join(import.meta.dirname, '../../tsconfig.json'),
    globalName: 'exported',
    footer: { js: 'Object.assign(self, exported);' },
    bundle: true,
    write: false,
  });
  return outputFiles[0].text;
}

/**
 * Serves a page that runs `script`, on loopback, which is a secure context.
 * The tabs that `openTab` opens share an origin and its storage.
 */
export async function openSite(openProfile: OpenProfile, script: string) {
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url!, url);
    const isScript = pathname === '/script.js';
    response.setHeader('content-type', `text/${isScript ? 'javascript' : 'html'}; charset=utf-8`);
    response.end(
      isScript
        ? `${script};${searchParams.get('then') ?? ''}`
        : '<!doctype html><script src="/script.js"></script>',
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url: string = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const profile = await openProfile();
  return {
    url,
    openTab: async () => {
      const tab = await profile.newPage();
      await tab.goto(url);
      return tab;
    },
  };
}

/** Runs the body of an async function in the tab. */
export const run = (tab: Tab, body: string) => tab.evaluate(`(async () => { ${body} })()`);

/** The source of an expression that starts a worker, which runs the site's script and then `body`. */
export const worker = (body: string, kind = 'Worker') =>
  `new ${kind}("/script.js?then=${encodeURIComponent(body)}")`;
