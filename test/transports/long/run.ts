import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { build } from 'esbuild';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, type TestContext } from 'vitest';
import { PATIENCE_MS, type Broker, type Server } from '../support.js';

const root = join(import.meta.dirname, '../../..');

/** A new seed for each run, unless `HEADGATE_SEED` gives one. */
export function freshSeed() {
  const seed = Number(process.env.HEADGATE_SEED ?? Math.floor(Math.random() * 2 ** 31));
  console.log(`HEADGATE_SEED=${seed}`);
  return seed;
}

/** Draws whole numbers below a limit, from a fresh seed. That repeats a test's choices, though not its timing. */
export function freshDice() {
  const numbers = fc.sample(fc.nat(), { seed: freshSeed(), numRuns: 5000, unbiased: true });
  let drawn = 0;
  return (limit: number) => numbers[drawn++ % numbers.length]! % limit;
}

/** Declares a broker's long tests, which `more` adds. They share one throwaway server. */
export function describeLong(
  { name, missing, start }: Pick<Broker, 'name' | 'missing' | 'start'>,
  more: (server: Server) => void,
) {
  if (missing) {
    const notice = `SKIPPED: the long ${name} tests. Install ${missing}.`;
    if (process.env.HEADGATE_REQUIRE_ALL === '1') throw new Error(notice);
    process.stderr.write(`\n${notice}\n`);
  }
  describe.skipIf(missing)(name, { timeout: 25 * PATIENCE_MS }, () => {
    const server = {} as Server;
    beforeAll(async () => void Object.assign(server, await start()), 2 * PATIENCE_MS);
    afterAll(() => server.stop?.());
    more(server);
  });
}

/**
 * Runs a script of this folder as worker processes, which end with the test. The script is bundled once, since
 * compiling it at each start would take longer than the work. Its first argument is a folder for its files.
 */
export async function workersOf({ onTestFinished }: TestContext, script: string) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-workers-'));
  const children = new Set<ChildProcess>();
  async function kill(child: ChildProcess) {
    if (!children.has(child)) return;
    child.kill('SIGKILL');
    await once(child, 'exit');
  }
  onTestFinished(async () => {
    await Promise.all([...children].map(kill));
    rmSync(folder, { recursive: true, force: true });
  });

  const outfile = join(folder, 'worker.mjs');
  const entryPoints = [join(import.meta.dirname, script)];
  await build({
    entryPoints,
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    tsconfig: join(root, 'tsconfig.json'),
  });
  // The drivers are loaded at run time, by a bundle that is outside the project.
  const env = {
    ...process.env,
    NODE_PATH: [join(root, 'node_modules'), process.env.NODE_PATH ?? []].flat().join(delimiter),
  };

  /** Resolves at the worker's first message. */
  async function start(...args: string[]) {
    const child = fork(outfile, [folder, ...args], { execArgv: ['--expose-gc'], env });
    children.add(child);
    await new Promise((resolve, reject) => {
      child.once('message', resolve).once('exit', (code) => {
        children.delete(child);
        reject(new Error(`A worker ended with code ${code} before it had started`));
      });
    });
    return child;
  }
  return { folder, start, kill };
}
