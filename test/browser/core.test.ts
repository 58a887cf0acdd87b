import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, it } from 'vitest';
import { openPage, withChromium } from '../support/browser.js';

const root = join(import.meta.dirname, '../..');

const testFiles = ['src/support', 'src/engine', 'src/operators', 'src/bus']
  .flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' }).map(
      (file) => `./${folder}/${file}`,
    ),
  )
  .filter((file) => !file.startsWith('./src/bus/transport/'))
  .filter((file) => file.endsWith('.test.ts') && !file.endsWith('.node.test.ts'))
  .concat('./properties/no-deadlock.test.ts');

/** No polyfill and no setting: the build would fail on a Node built-in. */
async function bundleTests() {
  const { outputFiles } = await build({
    stdin: {
      contents: `${testFiles.map((file) => `import '${file}';`).join('')}
        import { runTests } from 'vitest';
        self.report = runTests();`,
      resolveDir: root,
    },
    alias: { vitest: join(import.meta.dirname, 'vitest-shim.ts') },
    // package.json says that no module has side effects, which is not true of tests.
    ignoreAnnotations: true,
    bundle: true,
    write: false,
  });
  return outputFiles[0].text;
}

/** The test answers for this origin itself. Plain HTTP away from localhost is not a secure context. */
async function insecurePage() {
  const page = await openPage();
  const script = await bundleTests();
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

function expectAllPassed(report: any, hasDom: boolean) {
  expect(report).toMatchObject({ failures: [], secure: false, hasDom });
  expect(report.ran.length).toBeGreaterThan(150);
  expect(report.ran).toContain('no-deadlock holds');
}

describe.runIf(withChromium)(
  'the tests of the core, and the no-deadlock property, in Chromium',
  { timeout: 180_000 },
  () => {
    it('pass on a page that is not a secure context', async () => {
      const { page } = await insecurePage();
      await page.addScriptTag({ url: '/tests.js' });
      expectAllPassed(await page.evaluate('self.report'), true);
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
      expectAllPassed(report, false);
    });
  },
);
