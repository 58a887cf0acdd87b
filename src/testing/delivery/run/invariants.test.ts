import assert from 'node:assert';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { checkDelivery } from '../index.js';

const events = fc.constant([1, 2].map((data) => ({ topic: 'transfer', data })));
const check = (setup, options = {}) => checkDelivery({ events, setup, seed: 1, runs: 10, ...options });

/** Both versions end with the right total. */
const bank =
  (isAtomic, watch) =>
  (bus, { step, invariant }) => {
    const balances = { from: 10, to: 0 };
    bus.on('transfer', async ({ data }) => {
      const debit = () => (balances.from -= data);
      const credit = () => (balances.to += data);
      if (isAtomic) return step('move', () => (debit(), credit()));
      await step('debit', debit);
      await step('credit', credit);
    });
    watch(invariant, () => balances.from + balances.to, step);
  };

it.each([
  ['An invariant returned false', (invariant, total) => invariant(() => total() === 10)],
  [
    "The invariant 'total' failed: 9 == 10",
    (invariant, total) => invariant('total', () => assert.equal(total(), 10)),
  ],
  [
    'An invariant returned false',
    (invariant, total, step) => invariant(async () => (await step(total)) === 10),
  ],
  ['An invariant failed: 9 == 10', (invariant, total) => invariant(async () => assert.equal(total(), 10))],
])('stops at the move that breaks it (%#)', async (headline, watch) => {
  const { message, timeline } = await check(bank(false, watch)).catch((error) => error);
  expect(message.split('\n')[0]).toBe(headline);
  expect(timeline.slice(-2)).toEqual([
    "'transfer' on #1: step 'debit' ends",
    "'transfer' on #1: step 'credit' begins",
  ]);
  await check(bank(true, watch), { faults: { lostReplies: true } });
});

it('is checked after the last move, and after an asynchronous one', () =>
  expect(
    check((bus, { step, invariant }) => {
      let done = 0;
      bus.on('transfer', () => step(() => done++));
      invariant(async () => true);
      invariant('last', () => done < 2);
    }),
  ).rejects.toThrow("The invariant 'last' returned false"));

it('outlasts the process that added it', () =>
  expect(
    check((_, { invariant, shared }) => invariant(() => shared('schema', () => []).length === 0), {
      workers: 1,
      faults: { restarts: true },
      nextSetup: (_, { shared }) => void shared('schema', () => []).push('migrated'),
    }),
  ).rejects.toThrow('An invariant returned false'));

it.each([
  [[true], 'label must be a non-empty string, or a function'],
  [['total'], 'the rule must be a function'],
  [[() => new Promise(() => {})], 'An invariant has not ended after stepTimeoutMs'],
])('reports a wrong one (%#)', (args, message) =>
  expect(check((_, { invariant }) => invariant(...args), { stepTimeoutMs: 1 })).rejects.toThrow(message),
);
