/* A sound bus never trips these checks, so each test falsifies what was seen of one. */
import { expect, it } from 'vitest';
import { Scene } from '../run/scene.js';
import { Process } from '../workers/process.js';
import { checkAccounts, checkBounded, checkGroup } from './promises.js';

async function afterOneDelivery() {
  const scene = new Scene(String);
  const watched = new Process({ scene, bus: { maxBackgroundTasks: 1, maxBacklog: 1 } });
  watched.bus.on('job', () => {});
  await watched.bus.publish('job', 1);
  checkAccounts(watched.bus, watched.ledger);
  return Object.assign(watched, { scene });
}

it.each([
  [(account) => account.due++, "Delivered: 'job' on #1 was due 2 times, and reached 1"],
  [(account) => (account.outcomes[0].outcome = 'backpressureDropped'), 'which that listener did not choose'],
  [(account) => account.outcomes.pop(), 'has 0 outcomes for 1 deliveries'],
  [(account) => account.outcomes.push(account.outcomes[0]), 'has 2 outcomes for 1 deliveries'],
  [(account) => account.listener.accounts.clear(), 'stats() counts 1 outcomes of 0'],
])('notices a broken account (%#)', async (falsify, message) => {
  const { bus, ledger } = await afterOneDelivery();
  falsify(ledger.accounts[0]);
  expect(() => checkAccounts(bus, ledger)).toThrow(message);
});

it.each([
  [{ slots: 0 }, 'Bounded: 1 handlers hold 0 slots'],
  [{ backgroundTasks: 2 }, 'Bounded: 2 background publishes are unfinished'],
  [{ backlog: 4, listeners: [{ pending: 4 }] }, 'Bounded: the backlog is 4'],
])('notices the broken bound %j', async (stats, message) => {
  const { bus, settings } = await afterOneDelivery();
  const broken = { stats: () => ({ ...bus.stats(), ...stats }), running: () => [{ borrowed: false }] };
  expect(checkBounded(broken, settings)?.message).toBe(message);
});

it('notices an event that has left the broker without reaching a listener', async () => {
  const { scene, ledger } = await afterOneDelivery();
  const [account] = ledger.accounts;
  account.record.dueTo = new Set([account.listener.role]);
  checkGroup(scene.ledger, [ledger], []);
  account.reached = 0;
  expect(() => checkGroup(scene.ledger, [ledger], [])).toThrow(
    "#1 has left the broker, and never reached 'job'",
  );
});
