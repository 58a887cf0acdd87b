import { chromium, type Browser, type BrowserContextOptions } from 'playwright-core';
import { afterAll, onTestFinished } from 'vitest';
import { findBrowser } from './find-browser.js';

const executablePath = findBrowser('Chromium', ['chromium', 'chromium-browser', 'google-chrome']);

/** Whether browser tests can run. If they cannot, loading this file says so. */
export const withChromium = executablePath !== undefined;

let browser: Promise<Browser> | undefined;
afterAll(async () => (await browser)?.close());

/** Cookies and storage for the tabs of one test. A file's tests share one Chromium. */
export async function openChromiumProfile(options?: BrowserContextOptions) {
  const profile = await (await (browser ??= chromium.launch({ executablePath }))).newContext(options);
  onTestFinished(() => profile.close());
  return profile;
}

/** A page with cookies and storage of its own, which lasts as long as the test. */
export const openPage = async (options?: BrowserContextOptions) =>
  (await openChromiumProfile(options)).newPage();
