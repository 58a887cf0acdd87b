import { createRequire } from 'node:module';
import { runInNewContext } from 'node:vm';
import { build } from 'esbuild';
import { expect, it } from 'vitest';
import { folderWith, writeFiles } from '../support/command.js';
import { run } from '../support/run.js';
import type { Project } from './project.js';
import { toolFile } from './setup.js';

const PRINT = 'console.log(JSON.stringify(await main()))';
const lastLineOf = (output: string) => JSON.parse(output.trim().split('\n').at(-1)!);

// With this date and no flag, workerd has no `process`, no Node built-in and no MessageChannel.
const WORKERD_CONFIG = `using Workerd = import "/workerd/workerd.capnp";
  const config :Workerd.Config = (services = [(name = "main", worker = (
    modules = [(name = "main.mjs", esModule = embed "main.mjs")],
    compatibilityDate = "2024-09-23",
  ))]);`;

// Each of these runs a script that defines `main`, and returns what that resolves to.

export async function inWorkerd(script: string) {
  const folder = folderWith({
    'config.capnp': WORKERD_CONFIG,
    'main.mjs': `${script}; export default { async test() { ${PRINT} } };`,
  });
  return lastLineOf(await run(toolFile('.bin/workerd'), ['test', 'config.capnp'], folder));
}

export async function inBun(script: string, folder = folderWith({})) {
  writeFiles(folder, { 'main.mjs': `${script}; ${PRINT}` });
  return lastLineOf(await run(toolFile('.bin/bun'), ['--no-install', 'main.mjs'], folder));
}

export async function inDeno(script: string, folder = folderWith({})) {
  writeFiles(folder, { 'main.mjs': `${script}; ${PRINT}` });
  return lastLineOf(
    await run(toolFile('.bin/deno'), ['run', '--no-remote', '--allow-env', 'main.mjs'], folder),
  );
}

/** Node makes a timer of 0 ms wait for 1, which the property would pay at each of its steps. */
const timers = {
  setTimeout: (task: () => void, ms?: number) => (ms ? setTimeout(task, ms) : setImmediate(task)),
  clearTimeout: (timer: any) => (timer?.refresh ? clearTimeout(timer) : clearImmediate(timer)),
  setInterval,
  clearInterval,
};

/** The language, timers and an AbortController, and nothing else. */
export async function inBareContext(script: string, Controller: unknown = AbortController) {
  const globals = { ...timers, AbortController: Controller };
  return JSON.parse(await runInNewContext(`${script}; main().then(JSON.stringify)`, globals));
}

/** It makes its buses at the top of the module, where workerd forbids timers and random values. */
const PROGRAM = `import { createBus } from 'headgate';
  import { createSemaphore, gate } from 'headgate/operators';
  import { lastValueFrom, of, toArray } from 'rxjs';

  const [bus, other] = [createBus({ maxConcurrentDispatches: 1 }), createBus()];
  const ids = new Set();
  bus.on('outer', (_, ctx) => ctx.publish('inner', 1), { debounceMs: 1 });
  bus.on('inner', (_, ctx) => ctx.sleep(1));
  bus.on('search', ({ data }, ctx) => ctx.sleep(data), { mode: 'restart' });
  for (const each of [bus, other]) each.observe('first').subscribe(({ id }) => ids.add(id));

  globalThis.main = async () => {
    await Promise.all([bus.publish('first', 1), other.publish('first', 1)]);
    await Promise.all([bus.publish('search', 10_000), bus.publish('search', 1)]);
    await bus.publish('outer', 1);
    await bus.idle();
    const gated = await lastValueFrom(of(1, 2).pipe(gate(createSemaphore(1), async (n) => n * 2), toArray()));
    await bus.shutdown();
    return { outcomes: bus.stats().outcomes, ids: ids.size, gated };
  };`;

const RESULT = { outcomes: { handled: 3, cancelled: 1 }, ids: 2, gated: [2, 4] };

const FIRST_ID = `import { createBus } from 'headgate';
  const bus = createBus();
  globalThis.main = () => new Promise((resolve) => (bus.on('a', ({ id }) => resolve(id)), bus.publish('a', 1)));`;

export function runtimeTests({ folder }: Project) {
  async function bundled(contents = PROGRAM) {
    const stdin = { contents, resolveDir: folder };
    return (await build({ stdin, bundle: true, write: false })).outputFiles[0].text;
  }

  it('runs in workerd', async () => expect(await inWorkerd(await bundled())).toEqual(RESULT));
  it('runs in Bun', async () => expect(await inBun(PROGRAM, folder)).toEqual(RESULT));
  it('runs in Deno', async () => expect(await inDeno(PROGRAM, folder)).toEqual(RESULT));

  it("runs in a bare context with React Native's AbortController, which has no reason", async () => {
    const { AbortController } = createRequire(import.meta.url)(toolFile('abort-controller'));
    expect(await inBareContext(await bundled(), AbortController)).toEqual(RESULT);
  });

  it.each([
    ['with', 'Math.random = () => 0.5'],
    ['without', 'delete globalThis.crypto'],
  ])('gives two processes different ids, %s crypto', async (_, prelude) => {
    const script = `${prelude}; ${await bundled(FIRST_ID)}; ${PRINT}`;
    const scratch = folderWith({ 'main.mjs': script });
    const firstId = async () => lastLineOf(await run(process.execPath, ['main.mjs'], scratch));
    expect(await firstId()).not.toBe(await firstId());
  });
}
