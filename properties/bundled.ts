import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';

/**
 * Bundles a script, and runs it in a process of its own. Under tsx, which names every closure as it is
 * made, the properties run at half the speed.
 */
export function runBundled(entry: string, args: string[], stdio: 'inherit' | 'pipe') {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-bundle-'));
  const outfile = join(folder, 'main.mjs');
  try {
    buildSync({
      entryPoints: [entry],
      outfile,
      bundle: true,
      platform: 'node',
      format: 'esm',
      nodePaths: [join(import.meta.dirname, '../node_modules')],
      logLevel: 'error',
    });
    return spawnSync(process.execPath, ['--max-semi-space-size=64', outfile, ...args], {
      encoding: 'utf8',
      stdio,
    });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
