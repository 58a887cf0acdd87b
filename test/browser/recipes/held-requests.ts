import type { Page, Route } from 'playwright-core';
import { expect } from 'vitest';
import { PATIENCE } from '../site.js';

/** Makes each of the page's requests to `url` wait until the test answers it. */
export async function holdRequests(page: Page, url: RegExp) {
  const requests: Route[] = [];
  await page.route(url, (route) => void requests.push(route));
  const nextRequest = async () => {
    await expect.poll(() => requests.length, PATIENCE).toBeGreaterThan(0);
    return requests.shift()!;
  };
  return { requests, nextRequest };
}
