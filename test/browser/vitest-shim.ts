// Stands in for `vitest` in a bundle. Vitest's own browser mode cannot run tests in a Web Worker.
import { chaiHasLoaded } from './chai-needs.js';
import { JestAsymmetricMatchers, JestChaiExpect, JestExtend } from '@vitest/expect';
import { fn, restoreAllMocks, spyOn } from '@vitest/spy';
import * as chai from 'chai';

chaiHasLoaded();
for (const plugin of [JestExtend, JestChaiExpect, JestAsymmetricMatchers]) chai.use(plugin as any);
export const { expect } = chai;
export const vi = { fn, restoreAllMocks, spyOn };

type Body = (...args: any[]) => unknown;
type Define = (name: string, ...optionsAndBody: any[]) => void;

const tests: { name: string; body: Body }[] = [];

const cleanups: Body[] = [];

/** The bundle has no files, so a cleanup runs after every test of every file. */
export const afterEach = (cleanup: Body) => void cleanups.push(cleanup);

const withModifiers = (define: Define) =>
  Object.assign(define, {
    runIf: (condition: unknown): Define => (condition ? define : () => {}),
    each:
      (cases: unknown[]): Define =>
      (name, body) =>
        cases.forEach((args, index) => define(`${name} #${index}`, () => body(...[args].flat()))),
  });

export const it = withModifiers((name, ...rest) => void tests.push({ name, body: rest.at(-1) }));
export const describe = withModifiers((_name, body) => void body());

export async function runTests() {
  const failures: string[] = [];
  for (const { name, body } of tests) {
    try {
      await body();
    } catch (error) {
      failures.push(`${name}: ${String(error)}\n${(error as Error).stack}`);
    }
    for (const cleanup of cleanups) await cleanup();
  }
  return { ran: tests.map(({ name }) => name), failures };
}
