// Playwright drives only its own build of Firefox. Puppeteer drives a stock one, over WebDriver BiDi.
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import puppeteer, { type Browser } from 'puppeteer-core';
import { afterAll, onTestFinished } from 'vitest';
import { findBrowser } from './find-browser.js';

const executablePath = findBrowser('Firefox', ['firefox-esr', 'firefox']);

export const withFirefox = executablePath !== undefined;

/** Firefox's own services are sent to this proxy, which hangs up. Requests to loopback use no proxy. */
const deadEnd = createServer((socket) => socket.destroy()).unref();

async function launch() {
  await once(deadEnd.listen(0, '127.0.0.1'), 'listening');
  const { port } = deadEnd.address() as AddressInfo;
  return puppeteer.launch({
    browser: 'firefox',
    executablePath,
    timeout: 120_000,
    protocolTimeout: 600_000,
    env: { ...process.env, MOZ_DISABLE_NONLOCAL_CONNECTIONS: '1', MOZ_CRASHREPORTER_DISABLE: '1' },
    extraPrefsFirefox: {
      'network.proxy.type': 1,
      'network.proxy.http': '127.0.0.1',
      'network.proxy.http_port': port,
      'network.proxy.ssl': '127.0.0.1',
      'network.proxy.ssl_port': port,
      'network.proxy.allow_bypass': false,
      'network.proxy.failover_direct': false,
      'network.dns.disabled': true,
      'network.trr.mode': 5,
      'network.captive-portal-service.enabled': false,
      'network.connectivity-service.enabled': false,
    },
  });
}

let browser: Promise<Browser> | undefined;
afterAll(async () => {
  await (await browser)?.close();
  deadEnd.close();
});

/** Cookies and storage for the tabs of one test. A file's tests share one Firefox. */
export async function openFirefoxProfile() {
  const profile = await (await (browser ??= launch())).createBrowserContext();
  onTestFinished(() => profile.close());
  return profile;
}
