import { rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { entryPoints } from '../../scripts/entry-points.js';
import { writeFiles } from '../support/command.js';
import { run } from '../support/run.js';

export const nodes = [process.execPath, ...(process.env.HEADGATE_OTHER_NODES?.split(delimiter) ?? [])];

/** Every entry point but those that import an optional peer as they load. */
export const specifiers = entryPoints
  .filter(({ name }) => !['react', 'opentelemetry'].includes(name))
  .map(({ specifier }) => specifier);

/** A user's project: an empty folder in which `npm install` was given these arguments. */
export function projectWith(...install: string[]) {
  const folder = join(tmpdir(), `headgate-user-${crypto.randomUUID()}`);
  beforeAll(async () => {
    writeFiles(folder, { 'package.json': '{}' });
    await run('npm', ['install', '--prefer-offline', '--no-audit', ...install], folder);
  });
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return {
    folder,
    command: join(folder, 'node_modules/.bin/headgate'),
    write: (files: Record<string, string>) => writeFiles(folder, files),
    run: (program: string, ...args: string[]) => run(program, args, folder),
  };
}

export type Project = ReturnType<typeof projectWith>;
