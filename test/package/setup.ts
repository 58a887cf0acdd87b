import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { manifest } from '../../scripts/entry-points.js';
import { run } from '../support/run.js';

export const root = join(import.meta.dirname, '../..');
export const tarball = join(root, `.cache/headgate-${manifest.version}.tgz`);

const tools = join(root, '.cache/tools');

/** A file of the packages that `tools/package.json` lists. */
export const toolFile = (path: string) => join(tools, 'node_modules', path);

/** Packs the tarball, and installs the tools, once for all the files. */
export async function setup() {
  cpSync(join(import.meta.dirname, 'tools'), tools, { recursive: true });
  await Promise.all([
    run(process.execPath, [join(root, 'scripts/install-if-needed.js')], tools),
    run('npm', ['pack', '--pack-destination', '.cache'], root),
  ]);
}
