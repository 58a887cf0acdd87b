import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { folderWith, startCommand } from '../support/command.js';

const root = join(import.meta.dirname, '../..');
const textOf = (folder: string, name: string) => readFileSync(join(folder, name), 'utf8');

it('writes a project that runs against the simulated house, replays, and passes its own test', async () => {
  const folder = join(folderWith({}), 'home');
  expect(await startCommand(['init', folder], root).ended).toMatchObject({ code: 0, stderr: '' });
  expect(JSON.parse(textOf(folder, 'package.json')).scripts.test).toBe('jiti apps/house.test.ts');

  const run = startCommand(['run'], folder);
  const replay = await startCommand(['replay', 'history.csv', '--app', 'apps/house.ts'], folder).ended;
  expect(replay.stdout).toContain('2025-01-06T18:42:10.000Z  call   notify.mobile_app_phone');

  // The aliases stand in for an installed package.
  const alias = {
    'headgate/apps': `${root}/dist/apps/index.js`,
    'headgate/testing': `${root}/dist/testing/index.js`,
  };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [join(root, 'node_modules/jiti/lib/jiti-cli.mjs'), 'apps/house.test.ts'],
    { cwd: folder, env: { ...process.env, JITI_ALIAS: JSON.stringify(alias) } },
  );
  expect(stdout).toMatch(/pass 2\n\W*\w?\W*fail 0/);

  await run.printed('stdout', 'Simulated call: notify.mobile_app_phone');
  run.child.kill('SIGINT');
  expect(await run.ended).toMatchObject({ code: 0, stderr: '' });
});

it("keeps the user's files, and writes the rest", async () => {
  const own = {
    'headgate.toml': '# mine',
    'package.json': '{ "scripts": { "test": "vitest" }, "dependencies": { "headgate": "1" } }',
  };
  const folder = folderWith(own);
  const { stdout } = await startCommand(['init'], folder).ended;
  for (const [name, text] of Object.entries(own)) expect(textOf(folder, name)).toBe(text);
  expect(stdout).toMatch(/kept +headgate.toml[^]*wrote +apps\/house.ts[^]*npx jiti/);
});

it('adds scripts to the package.json that installing Headgate left', async () => {
  const folder = folderWith({ 'package.json': '{ "dependencies": { "headgate": "file:../headgate.tgz" } }' });
  await startCommand(['init'], folder).ended;
  expect(JSON.parse(textOf(folder, 'package.json'))).toEqual({
    dependencies: { headgate: 'file:../headgate.tgz' },
    scripts: { start: 'headgate run --watch', test: 'jiti apps/house.test.ts' },
  });
});
