import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from './run.js';

/** The commit of the last release. What it stored, and programs written against it, must go on working. */
const COMMIT = '712d715';

const root = join(import.meta.dirname, '../..');
const folder = join(root, '.cache', `released-${COMMIT}`);

/** Whether tests against the release can run. If they cannot, loading this file says so. */
export const withReleased =
  existsSync(folder) ||
  spawnSync('git', ['cat-file', '-e', `${COMMIT}^{commit}`], { cwd: root }).status === 0;

if (!withReleased) {
  const reason = `the git history lacks the released commit ${COMMIT}. Clone it in full`;
  if (process.env.HEADGATE_REQUIRE_ALL) throw new Error(`Cannot test against the release: ${reason}`);
  process.stderr.write(`Skipping tests against the release: ${reason}\n`);
}

/** Builds under another name and then renames, so that no worker sees half of another's build. */
async function build() {
  await mkdir(join(root, '.cache'), { recursive: true });
  const draft = await mkdtemp(`${folder}-draft-`);
  try {
    await run('git', ['archive', '--output', join(draft, 'source.tar'), COMMIT], root);
    await run('tar', ['-xf', 'source.tar'], draft);
    await run('npm', ['ci', '--omit=dev', '--ignore-scripts', '--prefer-offline', '--no-audit'], draft);
    // Its tools come from this checkout, which need not have the types of its dependencies.
    const config = join(draft, 'tsconfig.build.json');
    const settings = JSON.parse(await readFile(config, 'utf8'));
    settings.compilerOptions.noCheck = true;
    await writeFile(config, JSON.stringify(settings));
    await run('npm', ['run', 'build'], draft);
    await rename(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

let building: Promise<void> | undefined;

/**
 * The folder of the release, with its sources, its `dist` and its own dependencies. The optional drivers are this
 * checkout's. A file inside it that imports `headgate` gets the release. The first call in a clone builds it.
 */
export async function releasedFolder() {
  if (!existsSync(folder)) await (building ??= build());
  return folder;
}
