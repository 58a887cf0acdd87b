import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { FakeServer, TOKEN } from '../home-assistant/server.js';
import { folderWith, startNode } from '../support/command.js';

const root = join(import.meta.dirname, '../..');
const guide = readFileSync(join(root, 'docs/guides/running-as-a-service.md'), 'utf8');
const unit = /```ini\n([^`]+)/.exec(guide)![1]!.replace('=/usr/bin/node', `=${process.execPath}`);

const analyze = '/usr/bin/systemd-analyze';

it.runIf(existsSync(analyze))("systemd accepts the guide's unit", () => {
  const file = join(folderWith({ 'headgate.service': unit }), 'headgate.service');
  const { status, stderr } = spawnSync(analyze, ['verify', '--recursive-errors=no', file], {
    encoding: 'utf8',
  });
  expect(stderr).not.toContain('headgate.service');
  expect(status).toBe(0);
});

it("the unit's command waits for the server, stops cleanly, and keeps its values", async () => {
  const server = await FakeServer.start();
  const folder = folderWith({
    'headgate.toml': `[home_assistant]\nurl = "${server.url}"\n[apps.a]\nmodule = "a.ts"`,
    'a.ts': `import { App } from 'headgate/apps';
      export default class extends App {
        async onInitialize() { this.logger.info('stopped before:', await this.api.store.get('stopped')); }
        onShutdown() { return this.api.store.set('stopped', true); }
      }`,
  });
  mkdirSync(join(folder, 'node_modules/.bin'), { recursive: true });
  symlinkSync(join(root, 'dist/cli/main.js'), join(folder, 'node_modules/.bin/headgate'));
  const args = /^ExecStart=\S+ (.+)$/m.exec(unit)![1]!.split(' ');
  const variable = /^(\w+)=your-token$/m.exec(guide)![1]!;

  for (const stored of [undefined, true]) {
    server.up = false;
    const run = startNode(args, folder, { [variable]: TOKEN });
    await run.printed('stderr', 'Trying again');
    server.up = true;
    await run.printed('stdout', 'Running 1 of 1');
    run.child.kill('SIGTERM');
    expect(await run.ended).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`stopped before: ${stored}`),
    });
  }
});
