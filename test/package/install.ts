import { appendFileSync, lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { FakeServer, TOKEN } from '../home-assistant/server.js';
import { startNode } from '../support/command.js';
import { commonJsTests } from './commonjs.js';
import { nodes, projectWith, specifiers, type Project } from './project.js';
import { root, tarball } from './setup.js';

/** Starts `headgate run` with the monitor, checks what it serves, stops it, and returns its log. */
async function expectMonitorToServe({ command, folder }: Project) {
  const { child, ended, output, printed } = startNode([command, 'run'], folder);
  await printed('stdout', 'Running 1 of 1');
  const url = /http:\/\/127\S+/.exec(output.stdout)![0];
  const get = (path: string) => fetch(new URL(path, url));
  expect(await (await get('/')).text()).toContain('<title>Headgate');
  expect(await (await get('/metrics')).text()).toContain('# TYPE headgate_');
  expect(await (await get('/api/listeners')).json()).toMatchObject([
    { name: 'smoke' },
    { name: 'meter', backpressure: 'drop_newest' },
  ]);
  child.kill('SIGTERM');
  expect(await ended).toMatchObject({ code: 0 });
  return output.stdout + output.stderr;
}

async function expectToRunWithoutStore(project: Project) {
  const message = "needs the optional package 'libsql'";
  expect(readdirSync(join(project.folder, 'node_modules'))).not.toContain('libsql');
  const script = "require('headgate/sqlite').openStore('a.db')";
  await expect(project.run(process.execPath, '-e', script)).rejects.toThrow(message);
  expect(await expectMonitorToServe(project)).toContain(message);
}

/** What a user does with the package, once it is installed from `source`. */
export function installTests(source: string) {
  const project = projectWith(source);
  const { folder, command, write, run } = project;

  it('takes at most 10 MB of disk, beside RxJS and the SQLite driver', async () => {
    const packages: { location: string; name: string }[] = JSON.parse(
      await run('npm', 'query', ':root *:not(.optional, #rxjs, #rxjs *)'),
    );
    expect(packages.map(({ name }) => name)).toEqual(['headgate', 'jiti']);
    const bytes = packages
      .flatMap(({ location }) =>
        readdirSync(join(folder, location), { recursive: true, withFileTypes: true }),
      )
      .reduce((sum, { parentPath, name }) => sum + lstatSync(join(parentPath, name)).blocks * 512, 0);
    console.log(`Headgate and jiti take ${(bytes / 1e6).toFixed(1)} MB of disk`);
    expect(bytes).toBeLessThanOrEqual(10e6);
  });

  it('has the licences of the libraries that are built in', () => {
    const text = readFileSync(join(folder, 'node_modules/headgate/dist/THIRD-PARTY-LICENSES.txt'), 'utf8');
    for (const name of ['commander', 'hono', '@hono/node-server', 'prom-client', 'tdigest', 'ws']) {
      expect(text.split(/^== /m).find((notice) => notice.startsWith(`${name} `))).toMatch(/copyright/i);
    }
  });

  it.each(nodes)("gives import and require one copy, with the user's own RxJS, on %s", async (node) => {
    write({
      'use.cjs': `(async () => {
        const differs = [];
        for (const name of ${JSON.stringify(specifiers)}) {
          const [required, imported] = [require(name), await import(name)];
          if (Object.keys(imported).some((key) => required[key] !== imported[key])) differs.push(name);
        }
        const bus = require('headgate').createBus();
        const listener = bus.on('a', () => require('rxjs').of(1));
        const shared = [require('rxjs'), await import('rxjs')].map((rx) => listener instanceof rx.Subscription);
        console.log(JSON.stringify({ differs, shared, outcomes: (await bus.publish('a', 1)).outcomes }));
      })();`,
    });
    const result = JSON.parse(await run(node, 'use.cjs'));
    expect(result).toEqual({ differs: [], shared: [true, true], outcomes: { handled: 1 } });
  });

  it('names the install command of a missing driver', async () => {
    const script = "require('headgate/redis').redisTransport({ url: 'redis://127.0.0.1:1' })";
    await expect(run(process.execPath, '-e', script)).rejects.toThrow('npm install ioredis');
    const list = ['dead-letters', 'list', '--url', 'redis://127.0.0.1:1', '--group', 'a'];
    await expect(run(command, ...list)).rejects.toThrow('npm install ioredis');
  });

  it.each(nodes)('replays a history on a TypeScript app, on %s', async (node) => {
    write({
      'app.ts': `import type { Bus } from 'headgate'; export default (bus: Bus) => { bus.on('*', () => {}); };`,
      'events.jsonl': '{"topic":"a","data":1}\n{"topic":"b","data":2}\n',
      'history.csv':
        'entity_id,state,last_changed\nlight.hall,off,2025-01-01T00:00:00Z\nlight.hall,on,2025-01-01T00:01:00Z\n',
    });
    const replay = (...args: string[]) => run(node, command, 'replay', '--app', 'app.ts', ...args);
    expect(JSON.parse(await replay('events.jsonl', '--json')).outcomes).toEqual({ handled: 2 });
    expect(await replay('history.csv')).toMatch(/handled/i);
  });

  it('starts a project whose tests pass, and which runs and serves the monitor', async () => {
    await run(command, 'init');
    expect(await run('npm', 'test')).toMatch(/pass 2/);
    expect(await run('npx', '--no', 'jiti', 'apps/house.test.ts')).toMatch(/pass 2/);
    appendFileSync(join(folder, 'headgate.toml'), '\n[monitor]\nport = 0\n');
    await expectMonitorToServe(project);
    expect(readdirSync(folder)).toContain('headgate.db');
  });

  it('connects to Home Assistant, schedules by the sun and the clock, and reloads a saved app', async () => {
    const server = await FakeServer.start();
    const porch = readFileSync(join(root, 'examples/cookbook/porch.ts'), 'utf8');
    write({
      'porch.ts': porch,
      'porch.toml': `home_assistant.url = "${server.url}"\napps.porch.module = "porch.ts"`,
    });
    const args = [command, 'run', 'porch.toml', '--watch'];
    const { child, ended, printed } = startNode(args, folder, { HASS_TOKEN: TOKEN });
    await printed('stdout', 'Running 1 of 1');
    write({ 'porch.ts': porch.replace('const retry', "this.logger.info('edited'); const retry") });
    await printed('stdout', 'edited');
    child.kill('SIGTERM');
    expect(await ended).toMatchObject({ code: 0 });
  });

  it('says what the store needs, and runs without one, when optional packages are omitted', async () => {
    await run('npm', 'prune', '--omit=optional', '--prefer-offline', '--no-audit');
    await expectToRunWithoutStore(project);
  });

  commonJsTests(project);
}

export function noSqliteTests() {
  const project = projectWith(tarball, '--os=freebsd', '--cpu=ia32');
  const { folder, command, run } = project;

  it('says what the store needs, and runs without one', async () => {
    await run(command, 'init');
    expect(await run('npm', 'test')).toMatch(/pass 2/);
    appendFileSync(join(folder, 'headgate.toml'), '\n[monitor]\nport = 0\n');
    await expectToRunWithoutStore(project);
  });
}
