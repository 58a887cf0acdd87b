import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { releasedFolder, withReleased } from './released.js';

it.runIf(withReleased)('gives a release whose command runs', { timeout: 180_000 }, async () => {
  const cwd = await releasedFolder();
  const version = execFileSync(process.execPath, ['dist/cli/main.js', '--version'], {
    cwd,
    encoding: 'utf8',
  });
  expect(version).toBe('0.1.0\n');
});
