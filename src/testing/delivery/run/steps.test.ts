import { stat } from 'node:fs/promises';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { checkDelivery, StepFailedError } from '../index.js';

const events = fc.constant([1, 2].map((data) => ({ topic: 'deposit', data })));
const check = (setup, options = {}) => checkDelivery({ events, setup, seed: 1, runs: 30, ...options });

const account =
  (options) =>
  async (bus, { step }) => {
    let balance = await step(() => stat('.').then(() => 0));
    const read = () => stat('.').then(() => balance);
    const write = (value) => stat('.').then(() => (balance = value));
    const deposit = async ({ data }) => {
      const before = await step('read', read);
      await step(() => write(before + data));
    };
    bus.on('deposit', deposit, options);
    return async () => (await step(read)) === 3;
  };

it('finds a race between steps of real I/O, and passes its fix', async () => {
  await expect(check(account({}))).rejects.toThrow("'deposit' on #2: step 'read' ends");
  await check(account({ mode: 'queued' }));
});

it('fails as its work does, and skips the work of a step that is made to fail', async () => {
  const failing = (bus, { step }) => {
    bus.on('deposit', () => step(() => stat('no such file')));
    return () => false;
  };
  await expect(check(failing)).rejects.toThrow("'deposit' on #1: step fails (ENOENT");
  await check(account({ mode: 'queued', retry: { attempts: 3 } }), { faults: { failingSteps: true } });
});

it('runs the work as a part of its handler, where it may publish and take steps', () =>
  check(
    (bus, { step }) => {
      let audits = 0;
      bus.on('deposit', () => step(() => stat('.').then(() => bus.publish('audit', null))));
      bus.on('audit', () => step(() => stat('.').then(() => audits++)));
      return () => audits === 2;
    },
    { slots: [1], runs: 5 },
  ));

it('goes on while real work waits for a lock that a later step frees', async () => {
  let waits = 0;
  await check(
    (bus, { step }) => {
      let lock = Promise.resolve();
      let holders = 0;
      bus.on('deposit', async () => {
        let unlock;
        await step('lock', () => {
          const before = lock;
          lock = new Promise((resolve) => (unlock = resolve));
          if (holders++ > 0) waits++;
          return before;
        });
        await step('commit', () => (holders--, unlock()));
      });
    },
    { slots: [2], runs: 10 },
  );
  expect(waits).toBeGreaterThan(0);
});

it('reports real work that does not end, and says what to do about bare I/O', async () => {
  const stuck = (bus, { step }) => void bus.on('deposit', () => step('query', () => new Promise(() => {})));
  await expect(check(stuck, { stepTimeoutMs: 1 })).rejects.toThrow(
    /^Live: 'deposit' on #1: step 'query' has not ended after stepTimeoutMs/,
  );
  const bare = (bus) => void bus.on('deposit', () => new Promise(() => {}));
  await expect(check(bare)).rejects.toThrow('step(() => fetch(url))');
});

it('refuses a promise in place of the work', async () => {
  await expect(check((_, { step }) => step(stat('.')))).rejects.toThrow('or a function');
  await expect(check((_, { step }) => step('read', stat('.')))).rejects.toThrow('work must be a function');
});

it('does the work of a step whose reply is lost, and then rejects', async () => {
  let lost = 0;
  await check(
    (bus, { step }) => {
      const done = new Set();
      bus.on('deposit', ({ data }) => step(() => stat('.').then(() => done.add(data))));
      return (_, { deliveries }) => {
        lost += deliveries.filter(({ error }) => error instanceof StepFailedError).length;
        return done.size === 2;
      };
    },
    { faults: { lostReplies: true } },
  );
  expect(lost).toBeGreaterThan(0);
});

it('does not pass under lostReplies if no step has work whose reply could be lost', async () => {
  const bare = (bus, { step }) => void bus.on('deposit', () => step('charge').then(() => {}));
  await expect(check(bare, { faults: { lostReplies: true } })).rejects.toThrow('found no reply to lose');
});
