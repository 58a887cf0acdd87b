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
      export default { resolve: base.resolve, test: { include: ${JSON.stringify(include)}, maxWorkers: 1 } };`,
  });
});

it('type-checks every example', () => {
  expect(typeErrors(folder)).toBe('');
});

/** Where a program could end well without having run its handler. */
const PRINTS: Record<string, string> = { 'docs-guides-brokers/example-1.ts': 'charging A-1' };

it.each(examples.filter(({ isProgram }) => isProgram))('runs $file', async ({ file }) => {
  await expect(run(process.execPath, ['--import', 'tsx', file], folder)).resolves.toContain(
    PRINTS[file] ?? '',
  );
});

it('passes the examples that are tests', async () => {
  expect(await run(join(root, 'node_modules/.bin/vitest'), ['run'], folder)).toContain('passed');
});
