import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { folderWith, writeFiles } from '../../../test/support/command.js';
import { Host } from '../../apps/host.js';
import { createBus } from '../../bus/index.js';
import { createLog } from './log.js';
import { Project } from './project.js';

const app = (body: string) => ({
  'a.ts': `import { App } from 'headgate/apps'; export default class extends App { onInitialize() { ${body} } }`,
});

it('lists a failed reload without the token, until a load succeeds', async () => {
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => stderr.mockRestore());
  const folder = folderWith({});
  const project = new Project(
    createLog('error', 'secret', () => 'UTC'),
    60_000,
  );
  const host = new Host(createBus(), {});
  const save = async (body: string) => {
    writeFiles(folder, app(body));
    const start = await project.prepare([{ name: 'a', module: join(folder, 'a.ts'), config: {} }]);
    await start(host);
    return project.status();
  };

  await save('');
  const error = { message: "The app 'a' failed to load: bad [token]", time: expect.any(Number) };
  expect(await save(`throw new Error('bad secret');`)).toEqual([{ name: 'a', running: true, error }]);
  expect(await save('')).toEqual([{ name: 'a', running: true }]);
});
