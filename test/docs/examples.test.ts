import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { writeFiles } from '../support/command.js';
import { typeErrors } from '../support/compiler.js';
import { run } from '../support/run.js';
import { examplesOf, writeExamples } from './examples.js';
import { pages, root } from './pages.js';

const folder = join(root, '.cache/docs');
const examples = examplesOf(pages);

/** A module that compiles only if each optional member of each exported type of options may be `undefined`. */
function optionsLeftUndefined() {
  const types = readdirSync(join(root, 'api')).flatMap((file) => {
    const entry = `headgate/${file.split('.')[0]}`.replace('/index', '');
    const report = readFileSync(join(root, 'api', file), 'utf8');
    return Array.from(
      report.matchAll(/^export (?:interface|type) (\w*(?:Options|Filter|Faults))\b(<)?/gm),
      ([, name, isGeneric]) => `import('${entry}').${name}${isGeneric ? '<any>' : ''}`,
    );
  });
  return `type Unset<T> = { [K in keyof T]: {} extends Pick<T, K> ? undefined : T[K] };
    declare function unset<T>(): Unset<T>;
    ${types.map((type) => `unset<${type}>() satisfies ${type};`).join('\n')}
    export {};`;
}

beforeAll(() => {
  rmSync(folder, { recursive: true, force: true });
  writeExamples(folder, examples);
  const tsconfig = { extends: '../../tsconfig.json', include: ['.', '../../src/**/*.d.ts'], exclude: [] };
  const include = examples.filter(({ isTest }) => isTest).map(({ file }) => file);
  writeFiles(folder, {
    'tsconfig.json': JSON.stringify(tsconfig),
    'exact.json': JSON.stringify({ ...tsconfig, compilerOptions: { exactOptionalPropertyTypes: true } }),
    'options.ts': optionsLeftUndefined(),
    'vitest.config.ts': `import base from '../../vitest.config.js';
      export default { resolve: base.resolve, test: { include: ${JSON.stringify(include)}, maxWorkers: 1, testTimeout: 60_000 } };`,
  });
});

it('type-checks every example', () => {
  expect(typeErrors(folder)).toBe('');
});

it('type-checks them, and options that are undefined, with the exactOptionalPropertyTypes of tsc --init', () => {
  // Users get only the declarations, so the source need not suit that flag.
  const errors = typeErrors(join(folder, 'exact.json')).match(/^(?!src\/).*error TS.*/gm);
  expect(errors).toBeNull();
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
