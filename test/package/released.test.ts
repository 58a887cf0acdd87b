// The programs that the release's examples and manual show, unchanged, on the new tarball.
import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { examplesOf, writeExamples } from '../docs/examples.js';
import { pagesIn } from '../docs/pages.js';
import { startNode, writeFiles } from '../support/command.js';
import { typeErrors } from '../support/compiler.js';
import { releasedFolder, withReleased } from '../support/released.js';
import { run } from '../support/run.js';
import { root, tarball } from './setup.js';

// Inside the checkout, so that the programs find React, Vitest and the drivers.
const folder = join(root, '.cache/released-programs');
const tsx = (file: string) => run(process.execPath, ['--import', 'tsx', file], folder);

describe.runIf(withReleased)("the release's programs", async () => {
  const released = withReleased ? await releasedFolder() : root;
  const blocks = examplesOf(pagesIn(released));

  beforeAll(async () => {
    rmSync(folder, { recursive: true, force: true });
    writeExamples(join(folder, 'manual'), blocks);
    for (const path of ['examples', 'test/support', 'test/browser/frontend.test.ts']) {
      cpSync(join(released, path), join(folder, path), { recursive: true });
    }
    const { compilerOptions } = JSON.parse(readFileSync(join(released, 'tsconfig.json'), 'utf8'));
    const tests = blocks.filter(({ isTest }) => isTest).map(({ file }) => `manual/${file}`);
    writeFiles(folder, {
      'package.json': '{ "type": "module" }',
      'tsconfig.json': JSON.stringify({
        compilerOptions: { ...compilerOptions, paths: undefined },
        include: ['examples', 'manual'],
        exclude: ['examples/**/*.test.ts'],
      }),
      'vitest.config.js': `export default { test: ${JSON.stringify({
        include: [...tests, '{examples,test}/**/*.test.ts'],
        maxWorkers: 1,
        testTimeout: 60_000,
      })} };`,
      'node_modules/headgate/package.json': '',
    });
    await run('tar', ['-xf', tarball, '--strip-components=1'], join(folder, 'node_modules/headgate'));
  });

  it('type-check', () => expect(typeErrors(folder)).toBe(''));

  it.each(blocks.filter(({ isProgram }) => isProgram))('run: $file', async ({ file }) => {
    await expect(tsx(`manual/${file}`)).resolves.toBeDefined();
  });

  it("pass their tests: the manual's, the house's, and the frontend's in Chromium", async () => {
    expect(await run(join(root, 'node_modules/.bin/vitest'), ['run'], folder)).toContain('passed');
  });

  it('run: the orders', async () => {
    expect(await tsx('examples/orders/main.ts')).toMatch(/^16 shipped, 4 declined$/m);
  });

  it('run: the dashboard', async () => {
    const args = ['--import', 'tsx', 'examples/dashboard/main.ts', '--port', '0'];
    const { child, ended, output, printed } = startNode(args, folder);
    await printed('stdout', 'Ctrl-C');
    const response = await fetch(new URL('/api/listeners', /http:\S+/.exec(output.stdout)![0]));
    expect(await response.json()).not.toEqual([]);
    child.kill('SIGTERM');
    expect(await ended).toMatchObject({ code: 0 });
  });

  it('run: the demo', async () => {
    expect(await tsx('examples/house/demo.ts')).toMatch(/smoke/i);
  });

  it.each([
    ['app', 'history.csv'],
    ['audit', 'history.csv'],
    ['listeners', 'events.jsonl'],
    ['overload', 'events.jsonl'],
  ])('replay as they did: the office %s', async (name, recording) => {
    const readings = [900, 1100, 1200, 800].flatMap((ppm, hour) =>
      Object.entries({
        'sensor.office_co2': ppm,
        'binary_sensor.office_occupancy': hour % 2 ? 'on' : 'off',
      }).map(([topic, state]) => ({
        topic,
        state,
        time: new Date(Date.UTC(2025, 0, 1, hour)).toISOString(),
      })),
    );
    writeFiles(folder, {
      'history.csv': [
        'entity_id,state,last_changed',
        ...readings.map((row) => Object.values(row).join()),
      ].join('\n'),
      'events.jsonl': readings
        .map(({ state, ...event }) => JSON.stringify({ ...event, data: { state } }))
        .join('\n'),
    });
    const replay = async (headgate: string) => {
      const args = ['replay', recording, '--app', `examples/office/${name}.ts`, '--json'];
      return JSON.parse(await run(process.execPath, [join(headgate, 'dist/cli/main.js'), ...args], folder));
    };
    expect(await replay(join(folder, 'node_modules/headgate'))).toMatchObject(await replay(released));
  });
});
