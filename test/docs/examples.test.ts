import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { writeFiles } from '../support/command.js';
import { typeErrors } from '../support/compiler.js';
import { run } from '../support/run.js';
import { examplesOf, writeExamples } from './examples.js';
import { pages, root } from './pages.js';

const folder = join(root, '.cache/docs');
const examples = examplesOf(pages);

beforeAll(() => {
  rmSync(folder, { recursive: true, force: true });
  writeExamples(folder, examples);
  const tsconfig = { extends: '../../tsconfig.json', include: ['.', '../../src/**/*.d.ts'], exclude: [] };
  const include = examples.filter(({ isTest }) => isTest).map(({ file }) => file);
  writeFiles(folder, {
    'tsconfig.json': JSON.stringify(tsconfig),
    'vitest.config.ts': `import base from '../../vitest.config.js';
      export default { resolve: base.resolve, test: { include: ${JSON.stringify(include)}, maxWorkers: 1, testTimeout: 60_000 } };`,
  });
});

it('type-checks every example', () => {
  expect(typeErrors(folder)).toBe('');
});

/** Leaves out what differs between runs: the times in a report of node:test, and all of a span but its name. */
function steady(output: string) {
  const kept = output.includes('traceId')
    ? /(?<=^  )name: .*/gm
    : output.includes('duration_ms') && /\b(pass|fail) \d+$/gm;
  return kept ? output.match(kept)?.join('\n') : output;
}

// After a change to an example, `vitest -u` rewrites what it is expected to print. Read that against the page.
it.for(examples.filter(({ isProgram }) => isProgram).map(({ file }) => file))('runs %s', async (file) => {
  expect(steady(await run(process.execPath, ['--import', 'tsx', file], folder))).toMatchSnapshot();
});

it('passes the examples that are tests', async () => {
  expect(await run(join(root, 'node_modules/.bin/vitest'), ['run'], folder)).toContain('passed');
});
