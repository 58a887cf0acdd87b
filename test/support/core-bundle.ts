import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect } from 'vitest';

const root = join(import.meta.dirname, '../..');

const testFiles = ['src/support', 'src/engine', 'src/operators', 'src/bus']
  .flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' }).map(
      (file) => `./${folder}/${file}`,
    ),
  )
  .filter((file) => !file.startsWith('./src/broker/'))
  .filter((file) => file.endsWith('.test.ts') && !file.endsWith('.node.test.ts'))
  .concat('./properties/no-deadlock.test.ts');

/**
 * The core's tests and the no-deadlock property, as a script that defines the global `runCoreTests`.
 * It has no polyfill and no setting: the build would fail on a Node built-in.
 */
export async function bundleCoreTests() {
  const { outputFiles } = await build({
    stdin: {
      contents: `${testFiles.map((file) => `import '${file}';`).join('')}
        import { runTests } from 'vitest';
        globalThis.runCoreTests = runTests;`,
      resolveDir: root,
    },
    alias: {
      vitest: join(root, 'test/browser/vitest-shim.ts'),
      // The rest of the test kit has a broker, which needs more than the core does.
      'headgate/testing': join(root, 'src/testing/virtual-clock.ts'),
    },
    // package.json says that no module has side effects, which is not true of tests.
    ignoreAnnotations: true,
    bundle: true,
    write: false,
  });
  return outputFiles[0].text;
}

/** Checks what `runCoreTests` resolved to, with any facts that the caller added about where it ran. */
export function expectAllPassed(report: any, facts = {}) {
  expect(report).toMatchObject({ failures: [], ...facts });
  expect(report.ran.length).toBeGreaterThan(150);
  expect(report.ran).toContain('no-deadlock holds in this runtime');
}
