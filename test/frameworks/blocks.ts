// The blocks of the frontend guide, as they stand there.
import { mkdtempSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { compile } from 'svelte/compiler';
import { afterAll } from 'vitest';
import { compileScript, parse } from 'vue/compiler-sfc';
import { pages, root } from '../docs/pages.js';
import { writeFiles } from '../support/command.js';

const blocks = pages
  .find(({ path }) => path === 'docs/guides/frontends.md')!
  .tokens.flatMap((token) =>
    token.type === 'code' ? [{ lang: token.lang, text: token.text as string }] : [],
  );

const inLanguage = (name: string) => blocks.find(({ lang }) => lang === name)!.text;
const containing = (part: string) => blocks.find(({ text }) => text.includes(part))!.text;

const projects = realpathSync(mkdtempSync(join(tmpdir(), 'headgate-')));
symlinkSync(join(root, 'node_modules'), join(projects, 'node_modules'), 'junction');
afterAll(() => rmSync(projects, { recursive: true }));

/** Writes the blocks to a new folder, as a user's project. One that names its file keeps that name. */
export function writeBlocks(side: 'client' | 'server') {
  const folder = mkdtempSync(join(projects, side));
  for (const { text } of blocks) {
    const name = /^\/\/ (\S+)\n/.exec(text)?.[1];
    if (name) writeFiles(folder, { [name]: text });
  }
  writeFiles(folder, {
    'package.json': '{ "type": "module" }',
    'angular.ts': containing('@angular/core'),
    'vue.js': compileScript(parse(inLanguage('vue')).descriptor, {
      id: 'shop',
      inlineTemplate: true,
      templateOptions: { ssr: side === 'server', ssrCssVars: [] },
    }).content,
    'svelte.js': compile(inLanguage('svelte'), { generate: side }).js.code,
    'svelte-store.js': compile(containing('{$price}'), { generate: side }).js.code,
  });
  return folder;
}

/** Bundles `entry`, which may import the blocks. The bundle's exports are the global `app`. */
export async function bundleWithBlocks(entry: string, side: 'client' | 'server') {
  const { outputFiles } = await build({
    stdin: {
      contents: `export { bus } from './bus.js'; ${entry}`,
      loader: 'tsx',
      resolveDir: writeBlocks(side),
    },
    tsconfig: join(root, 'tsconfig.json'),
    platform: side === 'client' ? 'browser' : 'node',
    define: { 'import.meta.hot': 'undefined' },
    format: 'iife',
    globalName: 'app',
    bundle: true,
    write: false,
  });
  return outputFiles[0].text;
}
