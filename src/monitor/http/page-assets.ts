// The build calls this once, and replaces the module with one that returns the result. So the package
// needs neither esbuild nor the page's source, and a checkout needs no build step.
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

async function licenceOf(name: string): Promise<string> {
  const folder = dirname(createRequire(import.meta.url).resolve(`${name}/package.json`));
  return `/*! ${name}\n\n${await readFile(join(folder, 'LICENSE'), 'utf8')}*/\n`;
}

/** The page's script and style, bundled from `folder`. */
export async function pageAssets(
  folder = fileURLToPath(new URL('../ui', import.meta.url)),
): Promise<{ script: string; style: string }> {
  const { build } = await import('esbuild');
  async function bundle(entry: string): Promise<string> {
    const options = { bundle: true, minify: true, target: 'es2022', jsx: 'automatic' } as const;
    const { outputFiles } = await build({ ...options, entryPoints: [join(folder, entry)], write: false });
    return outputFiles[0]!.text;
  }
  const [script, style, ...licences] = await Promise.all([
    bundle('main.tsx'),
    bundle('page.css'),
    licenceOf('preact'),
    licenceOf('uplot'),
  ]);
  // A browser hashes a script with its line ends made into LF.
  return { script: licences.join('').replaceAll('\r', '') + script, style };
}
