import { join } from 'node:path';
import { expect, it } from 'vitest';
import { specifiers, type Project } from './project.js';
import { root, toolFile } from './setup.js';

/** The entry points that a frontend's tests may load. The others serve or connect, which jsdom is not for. */
const IN_JSDOM = ['', '/operators', '/testing', '/apps', '/memory', '/transport', '/react'].map(
  (it) => `headgate${it}`,
);

const jestTests = (environment: string, loaded: string[]) => `/** @jest-environment ${environment} */
  const { createBus } = require('headgate');
  const { App } = require('headgate/apps');
  const { memoryTransport } = require('headgate/memory');
  const { checkDelivery, createTestHome } = require('headgate/testing');

  afterEach(() => jest.useRealTimers());

  test.each(${JSON.stringify(loaded)})('loads %s', (name) => expect(Object.keys(require(name))).not.toEqual([]));

  test('sleeps, and is aborted', async () => {
    const bus = createBus();
    expect(bus.on('a', (_, ctx) => ctx.sleep(1), { mode: 'restart' })).toBeInstanceOf(require('rxjs').Subscription);
    await Promise.all([bus.publish('a', 1), bus.publish('a', 2)]);
    expect(bus.stats().outcomes).toEqual({ cancelled: 1, handled: 1 });
  });

  test("follows Jest's fake timers", async () => {
    jest.useFakeTimers();
    const bus = createBus();
    bus.on('a', (_, ctx) => ctx.sleep(5000), { debounceMs: 1000 });
    await bus.publish('a', 1);
    await jest.advanceTimersByTimeAsync(5999);
    expect(bus.stats().outcomes).toEqual({});
    await jest.advanceTimersByTimeAsync(1);
    expect(bus.stats().outcomes).toEqual({ handled: 1 });
  });

  test('delivers through the memory broker', async () => {
    const bus = createBus({ transport: memoryTransport() });
    const received = new Promise((resolve) => bus.on('a', ({ data }) => resolve(data)));
    await bus.start();
    await bus.publish('a', { river: 'Rhône' });
    expect(await received).toEqual({ river: 'Rhône' });
    await bus.shutdown();
  });

  test('checks a handler with fast-check', async () => {
    const fc = require('fast-check');
    const events = fc.array(fc.constant({ topic: 'a', data: 1 }));
    const setup = (bus, { step }) => {
      let count = 0;
      bus.on('a', async () => (count += await step('read').then(() => 1)));
      return (published) => expect(count).toBe(published.length);
    };
    await expect(checkDelivery({ events, setup, seed: 1 })).rejects.toThrow(/toBe.*timeline.*read/s);
  });

  test('runs an app in the test home', async () => {
    class Hall extends App {
      onInitialize() {
        this.bus.onStateChange('binary_sensor.motion', () => this.api.callService('light', 'turn_on'), { name: 'on' });
      }
    }
    const home = createTestHome({ states: { 'binary_sensor.motion': 'off' } });
    await home.load(Hall);
    await home.setState('binary_sensor.motion', 'on');
    expect(home.calls).toMatchObject([{ domain: 'light', service: 'turn_on' }]);
  });`;

const imports = specifiers
  .filter((name) => !/redis|rabbitmq/.test(name))
  .map((name, index) => `export * as entry${index} from '${name}';`)
  .join('\n');

const typed = `${imports}
  import { createBus } from 'headgate';
  import { gate } from 'headgate/operators';
  export const bus = createBus<{ 'a.b': number }>();
  bus.on('a.*', ({ data }) => console.log(data.toFixed(1), typeof gate));
  void bus.publish('a.b', 1);
  // @ts-expect-error
  export const wrong = () => bus.publish('a.b', 'text');`;

const compilers = { 5: toolFile('.bin/tsc'), 7: join(root, 'node_modules/.bin/tsc') };

export function commonJsTests({ write, run }: Project) {
  it.each([
    [5, '--module commonjs'],
    [5, '--module node16'],
    [7, '--module commonjs --ignoreConfig'],
  ] as const)('compiles to CommonJS that runs, with TypeScript %i and %s', async (version, flags) => {
    write({ 'typed.ts': typed });
    await run(compilers[version], '--strict', ...flags.split(' '), '--outDir', 'out', 'typed.ts');
    expect(await run(process.execPath, 'out/typed.js')).toBe('1.0 function\n');
  });

  it('gives import and require the same types', async () => {
    write({
      'made.cts': `import { VirtualClock } from 'headgate/testing'; export const clock = new VirtualClock();`,
      'used.mts': `${typed}
        import type { VirtualClock } from 'headgate/testing';
        import { clock } from './made.cjs';
        clock satisfies VirtualClock;`,
    });
    expect(
      await run(compilers[7], '--ignoreConfig', '--noEmit', '--strict', '--module', 'nodenext', 'used.mts'),
    ).toBe('');
  });

  // Last, because it installs peers that the declarations must do without.
  it('works in Jest with no configuration, under Node and jsdom', async () => {
    await run('npm', 'install', '--no-save', '--prefer-offline', '--no-audit', 'fast-check@4', 'react');
    write({
      'jest/node.test.js': jestTests('node', specifiers),
      'jest/jsdom.test.js': jestTests('jsdom', IN_JSDOM),
    });
    const report = JSON.parse(await run(toolFile('.bin/jest'), '--json', '--runInBand', 'jest/'));
    expect(report).toMatchObject({ numPassedTestSuites: 2, numFailedTests: 0 });
  });
}
