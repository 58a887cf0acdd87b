import assert from 'node:assert';
import fc from 'fast-check';
import { defer, mergeMap, tap } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { mode } from '../../operators/index.js';
import { checkDelivery } from './index.js';

const events = fc.constant([{ topic: 'n', data: 1 }]);
const check = (setup, options = {}) => checkDelivery({ events, setup, seed: 1, runs: 3, ...options });

expect.extend({ toBeEven: (n) => ({ pass: n % 2 === 0, message: () => 'it is odd' }) });

/** As Jest 30 makes them. Their `name` is 'Error'. */
class JestAssertionError extends Error {}
const JEST_HINT = 'expect(received).rejects.toBe()\n\nReceived promise resolved instead of rejected';
const COLOURED_HINT =
  '\u001B[2mexpect(\u001B[22m\u001B[31mreceived\u001B[39m\u001B[2m).\u001B[22mrejects\u001B[2m.';

it.each([
  ['node:assert', () => assert.equal(1, 2)],
  ['Vitest', () => expect(1).toBe(2)],
  ["Vitest's resolves", () => expect(Promise.reject(new Error('no'))).resolves.toBe(2)],
  ['a matcher that was added to Vitest', () => expect(1).toBeEven()],
  ['Jest', () => Promise.reject(new JestAssertionError('expect(received).toBe(expected)'))],
  ["Jest's rejects", () => Promise.reject(new Error(JEST_HINT))],
  ["Jest's rejects, in colour", () => Promise.reject(new Error(COLOURED_HINT))],
  ['a cause', () => Promise.reject(new Error('cannot save', { cause: new JestAssertionError('no') }))],
  ['an AggregateError', () => Promise.any([Promise.resolve().then(() => assert.fail())])],
])('an assertion of %s fails the check', (_, handler) =>
  expect(check((bus) => void bus.on('n', handler, { name: 'h' }))).rejects.toThrow(
    /^An assertion failed in 'h' on #1/,
  ),
);

it('another error does not, even one that is its own cause', () =>
  check((bus) => {
    const error = new Error('expected a number');
    bus.on('n', () => Promise.reject(Object.assign(error, { cause: error })));
    return (_, { deliveries }) => expect(deliveries).toMatchObject([{ outcome: 'failed' }]);
  }));

describe.each([undefined, 2])('with workers: %s, it fails the check', (workers) => {
  const retry = { attempts: 2 };
  const flow = (bus, operator) =>
    bus
      .from('n')
      .pipe(operator)
      .listen(() => {}, { onError() {} });

  it.each([
    ['in a handler whose retry succeeds', (bus, fail) => bus.on('n', fail, { retry })],
    ['in an async one', (bus, fail, step) => bus.on('n', () => step().then(fail), { retry })],
    ['in an Observable', (bus, fail) => bus.on('n', () => defer(async () => fail()), { retry })],
    ['in a step whose error is caught', (bus, fail, step) => bus.on('n', () => step(fail).catch(() => {}))],
    ['in a where', (bus, fail) => bus.on('n', () => {}, { where: fail })],
    ['in a tap', (bus, fail) => flow(bus, tap(fail))],
    [
      'in a mergeMap',
      (bus, fail) =>
        flow(
          bus,
          mergeMap(async () => fail()),
        ),
    ],
    [
      'in a project',
      (bus, fail) =>
        flow(
          bus,
          mode('queued', async () => fail()),
        ),
    ],
    [
      'in a handler that has timed out',
      (bus, fail, step) =>
        bus.on(
          'n',
          (_, ctx) =>
            ctx
              .sleep(50)
              .catch(() => step())
              .then(fail),
          { timeoutMs: 5 },
        ),
    ],
  ])('%s', async (_, listen) => {
    const setup = (bus, { step, shared }) => {
      const calls = shared('calls', () => []);
      listen(bus, () => assert(calls.push(0) > 1, 'planted'), step);
    };
    const error = await check(setup, { workers }).catch((thrown) => thrown);
    expect(error.message).toMatch(/^An assertion failed in .*: planted/);
    expect(error.cause).toBeInstanceOf(assert.AssertionError);
  });
});
