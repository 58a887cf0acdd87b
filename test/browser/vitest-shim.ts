// Stands in for `vitest` in a bundle. Vitest's own browser mode cannot run tests in a Web Worker.
import { chaiHasLoaded } from './chai-needs.js';
import { JestAsymmetricMatchers, JestChaiExpect, JestExtend } from '@vitest/expect';
import * as chai from 'chai';

chaiHasLoaded();
for (const plugin of [JestExtend, JestChaiExpect, JestAsymmetricMatchers]) chai.use(plugin as any);
export const { expect } = chai;

type Body = (...args: any[]) => unknown;
type Define = (name: string, ...optionsAndBody: any[]) => void;

const tests: { name: string; body: Body }[] = [];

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
      failures.push(`${name}: ${(error as Error).stack}`);
    }
  }
  return { ran: tests.map(({ name }) => name), failures };
}
