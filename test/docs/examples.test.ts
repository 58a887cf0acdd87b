// Each TypeScript block of the manual is a module. CONTRIBUTING.md says which ones are run.
import { execFile } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, it } from 'vitest';
import { typeErrors } from '../support/compiler.js';
import { pages, root } from './pages.js';

const folder = join(root, '.cache/docs');
const node = (args: string[], cwd: string) => promisify(execFile)(process.execPath, args, { cwd });

const examples = pages.flatMap(({ path, tokens }) =>
  tokens
    .flatMap((token) => (token.type === 'code' && /^(tsx?|typescript)\b/.test(token.lang ?? '') ? token : []))
    .map(({ lang, text }, index) => {
      const name =
        /^\/\/ (\S+\.tsx?)\n/.exec(text)?.[1] ??
        `example-${index + 1}.${lang.startsWith('tsx') ? 'tsx' : 'ts'}`;
      const complete = !lang.includes('no-run') && !/^declare /m.test(text);
      const isTest = text.includes("from 'vitest'");
      return { file: join(path.replace(/\.md$/, '').replaceAll('/', '-'), name), text, complete, isTest };
    }),
);

beforeAll(() => {
  rmSync(folder, { recursive: true, force: true });
  for (const { file, text } of examples) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), `${text}\nexport {};\n`);
  }
  const tsconfig = { extends: '../../tsconfig.json', include: ['.', '../../src/**/*.d.ts'], exclude: [] };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(tsconfig));
  const include = examples.filter(({ complete, isTest }) => complete && isTest).map(({ file }) => file);
  writeFileSync(
    join(folder, 'vitest.config.ts'),
    `import base from '../../vitest.config.js';
    export default { resolve: base.resolve, test: { include: ${JSON.stringify(include)}, maxWorkers: 1 } };`,
  );
});

it('type-checks every example', () => {
  expect(typeErrors(folder)).toBe('');
});

it.each(examples.filter(({ complete, isTest }) => complete && !isTest))('runs $file', async ({ file }) => {
  await expect(node(['--import', 'tsx', file], folder)).resolves.toBeDefined();
});

it('passes the examples that are tests', async () => {
  const { stdout } = await node([join(root, 'node_modules/vitest/vitest.mjs'), 'run'], folder);
  expect(stdout).toContain('passed');
});
