import { describe, it } from 'vitest';
import { bundleCoreTests, expectAllPassed } from '../support/core-bundle.js';
import { projectWith } from './project.js';
import { inBareContext, inBun, inDeno, inWorkerd, runtimeTests } from './runtimes.js';
import { tarball } from './setup.js';

it.each([
  ['workerd', inWorkerd],
  ['Bun', inBun],
  ['Deno', inDeno],
  ['a bare context', inBareContext],
])('the tests of the core, and the no-deadlock property, pass in %s', async (_, runIn) => {
  expectAllPassed(await runIn(`${await bundleCoreTests()}; const main = runCoreTests`));
});

describe('the installed package', () => runtimeTests(projectWith(tarball)));
