import { expect, onTestFinished } from 'vitest';
import { openPage } from '../support/browser.js';

/** A page whose clock moves only when the test moves it. An uncaught error on it fails the test. */
export async function openPausedPage() {
  const page = await openPage();
  const errors: Error[] = [];
  page.on('pageerror', (error) => errors.push(error));
  onTestFinished(() => expect(errors).toEqual([]));
  await page.clock.install({ time: 0 });
  await page.clock.pauseAt(3_600_000);
  return { page, shows: (text: string) => page.getByText(text, { exact: true }).waitFor() };
}
