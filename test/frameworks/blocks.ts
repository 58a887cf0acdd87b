// The blocks of the frontend guide, as they stand there.
import { join } from 'node:path';
import { build } from 'esbuild';
import { compile } from 'svelte/compiler';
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

/** Bundles `entry`, which may import the blocks. The bundle's exports are the global `app`. */
export async function bundleWithBlocks(entry: string, side: 'client' | 'server') {
  const folder = join(root, '.cache/frontend-guide', side);
  writeFiles(folder, {
    'bus.ts': containing('// bus.ts'),
    'save.ts': containing('// save.ts'),
    'angular.ts': containing('@angular/core'),
    'react.tsx': inLanguage('tsx'),
    'vue.js': compileScript(parse(inLanguage('vue')).descriptor, {
      id: 'shop',
      inlineTemplate: true,
      templateOptions: { ssr: side === 'server', ssrCssVars: [] },
    }).content,
    'svelte.js': compile(inLanguage('svelte'), { generate: side }).js.code,
  });
  const { outputFiles } = await build({
    stdin: { contents: `export { bus } from './bus.js'; ${entry}`, loader: 'tsx', resolveDir: folder },
    tsconfig: join(root, 'tsconfig.json'),
    platform: side === 'client' ? 'browser' : 'node',
    format: 'iife',
    globalName: 'app',
    bundle: true,
    write: false,
  });
  return outputFiles[0].text;
}
