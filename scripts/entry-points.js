import { readFileSync } from 'node:fs';

export const manifest = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8'));

/** The package's entry points. `path` is the same under `src`, `dist` and `dist/cjs`, as in `bus/index`. */
export const entryPoints = Object.entries(manifest.exports)
  .filter(([subpath]) => subpath !== './package.json')
  .map(([subpath, conditions]) => ({
    name: subpath.slice(2) || 'index',
    specifier: manifest.name + subpath.slice(1),
    path: conditions.default.slice('./dist/'.length, -'.js'.length),
  }));
