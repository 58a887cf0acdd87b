import { describe, it } from 'vitest';
import { openPage, withChromium } from '../support/browser.js';
import { bundleCoreTests, expectAllPassed } from '../support/core-bundle.js';

/** The test answers for this origin itself. Plain HTTP away from localhost is not a secure context. */
async function insecurePage() {
  const page = await openPage();
  const script = `${await bundleCoreTests()};
    self.report = runCoreTests().then((it) => ({ ...it, secure: isSecureContext, hasDom: 'document' in self }));`;
  await page.route('**/*', (route) =>
    route.fulfill(
      route.request().url().endsWith('.js')
        ? { contentType: 'text/javascript; charset=utf-8', body: script }
        : { contentType: 'text/html', body: '<!doctype html>' },
    ),
  );
  await page.goto('http://headgate.invalid/');
  return { page, script };
}

describe.runIf(withChromium)(
  'the tests of the core, and the no-deadlock property, in Chromium',
  { timeout: 180_000 },
  () => {
    it('pass on a page that is not a secure context', async () => {
      const { page } = await insecurePage();
      await page.addScriptTag({ url: '/tests.js' });
      expectAllPassed(await page.evaluate('self.report'), { secure: false, hasDom: true });
    });

    it('pass in a Web Worker', async () => {
      const { page, script } = await insecurePage();
      const report = await page.evaluate((source) => {
        const worker = new Worker(URL.createObjectURL(new Blob([source, ';self.report.then(postMessage)'])));
        return new Promise((resolve, reject) => {
          worker.onmessage = ({ data }) => resolve(data);
          worker.onerror = ({ message }) => reject(new Error(message));
        });
      }, script);
      expectAllPassed(report, { secure: false, hasDom: false });
    });
  },
);
