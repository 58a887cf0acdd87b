// Builds dist/. Node and bundlers load its ES modules, for `import` and `require` alike. dist/cjs is for tools
// that cannot, such as Jest, and holds the one set of declarations. A library that the source imports is built
// in, unless package.json lists it as a dependency, an optional one or a peer.
import { execSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, posix, resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'rolldown';
import { entryPoints, manifest } from './entry-points.js';
import * as hiddenGlobals from './hidden-globals.js';

const compiled = resolve('dist/compiled');
const installed = Object.keys({
  ...manifest.dependencies,
  ...manifest.optionalDependencies,
  ...manifest.peerDependencies,
});

const isOurs = (file) => file.startsWith(compiled);
const isInstalled = (id) => installed.some((name) => id === name || id.startsWith(`${name}/`));

/** The paths of the files with this ending, less the ending. */
const filesIn = (folder, ending) =>
  readdirSync(folder, { recursive: true })
    .filter((file) => file.endsWith(ending))
    .map((file) => file.slice(0, -ending.length).replaceAll(sep, '/'));

/** The monitor's page ships as one bundle, in place of the module that makes it from source. */
async function embedPage() {
  const module = join(compiled, 'monitor/http/page-assets.js');
  const { pageAssets } = await import(pathToFileURL(module).href);
  const assets = await pageAssets(resolve('src/monitor/ui'));
  writeFileSync(module, `export const pageAssets = async () => (${JSON.stringify(assets)});\n`);
}

/** Returns the files that went in. What a built-in library imports is built in too, even if it is our peer. */
async function bundle(paths, { isKeptApart = () => false, inject, output }) {
  const result = await build({
    input: Object.fromEntries(paths.map((path) => [path, join(compiled, `${path}.js`)])),
    platform: 'node',
    tsconfig: false,
    resolve: { mainFields: ['module', 'main'] },
    transform: { inject },
    preserveEntrySignatures: 'strict',
    makeAbsoluteExternalsRelative: false,
    external: (id, importer = '') =>
      isBuiltin(id) || id === 'rxjs' || (isOurs(importer) && (isInstalled(id) || isKeptApart(id))),
    onLog(level, log, report) {
      // Such as an import that cannot be resolved, which would fail only on a user's machine.
      report(level === 'warn' ? 'error' : level, log);
    },
    output: { chunkFileNames: 'shared/[name].js', ...output },
  });
  return result.output.flatMap(({ moduleIds = [] }) => moduleIds);
}

/** Removes the declarations that no entry point leads to. */
function pruneDeclarations() {
  const reached = new Set(entryPoints.map(({ path }) => path));
  for (const file of reached) {
    const text = readFileSync(`dist/cjs/${file}.d.ts`, 'utf8');
    for (const [, path] of text.matchAll(/['"](\.\.?\/[^'"]*)\.js['"]/g))
      reached.add(posix.join(posix.dirname(file), path));
  }
  for (const file of filesIn('dist/cjs', '.d.ts')) if (!reached.has(file)) rmSync(`dist/cjs/${file}.d.ts`);
}

/** Lets the declarations compile under TypeScript 5's defaults, whose target knows neither ES2022 nor `#private`. */
function relaxDeclarations() {
  let classes = 0;
  for (const file of filesIn('dist/cjs', '.d.ts')) {
    const path = `dist/cjs/${file}.d.ts`;
    const text = readFileSync(path, 'utf8').replaceAll('#private;', () => `private '#${classes++}';`);
    writeFileSync(path, `/// <reference lib="es2022" />\n${text}`);
  }
}

function writeLicences(files) {
  const folders = files.flatMap(
    (file) => /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(file.replaceAll(sep, '/'))?.[0] ?? [],
  );
  const notices = [...new Set(folders)].map((folder) => {
    const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const texts = readdirSync(folder)
      .filter((file) => /^(licen[cs]e|notice)/i.test(file))
      .map((file) => readFileSync(join(folder, file), 'utf8').trim());
    if (texts.length === 0) throw new Error(`${name} has no licence file, so it cannot be built in`);
    return `== ${name} ${version} ==\n\n${texts.join('\n\n')}\n`;
  });
  const heading = 'Headgate includes code from these packages.\n';
  writeFileSync('dist/THIRD-PARTY-LICENSES.txt', [heading, ...notices].join('\n'));
}

rmSync('dist', { recursive: true, force: true });
execSync('tsc --project tsconfig.build.json', { stdio: 'inherit' });
pruneDeclarations();
relaxDeclarations();
await embedPage();

// One ES module for each source file, so that a user's bundler can leave out whole files.
const inModules = await bundle(filesIn(compiled, '.js'), {
  isKeptApart: (id) => id.startsWith('.'),
  output: { dir: 'dist' },
});
chmodSync(manifest.bin.headgate, 0o755);

const paths = entryPoints.map(({ path }) => path);
const inCommonJs = await bundle(paths, {
  inject: Object.fromEntries(
    Object.keys(hiddenGlobals).map((name) => [name, [resolve('scripts/hidden-globals.js'), name]]),
  ),
  output: {
    dir: 'dist/cjs',
    format: 'cjs',
    strict: true,
    esModule: true,
    // Jest refuses `import()` unless it is started with a flag.
    dynamicImportInCjs: false,
  },
});
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs", "sideEffects": false }\n');

// With declarations of their own, a class from `import` and the same from `require` would be two types.
for (const path of paths) {
  const declarations = posix.relative(posix.dirname(path), `cjs/${path}.js`);
  writeFileSync(`dist/${path}.d.ts`, `export * from '${declarations}';\n`);
}

writeLicences([...inModules, ...inCommonJs]);
rmSync(compiled, { recursive: true });
