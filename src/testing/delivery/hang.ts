import type { Bus } from '../../bus/bus.js';
import type { RunningHandler } from '../../bus/stats.js';
import { Violation } from './errors.js';
import type { Account, Ledger } from './ledger.js';

const OUTSIDE = 'something outside the bus, such as a lock or a promise that nothing settles';

const LIMITS = ['keyConcurrency', 'concurrency', 'rateLimit'] as const;

const names = (accounts: Account[]): string => accounts.map(({ name }) => name).join(', ');

function reasonOf({ waitingOn }: RunningHandler, { steps }: Account): string {
  if (waitingOn === 'publish') return 'a publish to return';
  if (waitingOn === 'sleep') return 'ctx.sleep';
  return steps > 0 ? 'a step' : OUTSIDE;
}

/** Who waits for whom: an indented line for each unsettled delivery. */
export function describeWaits(bus: Bus, ledger: Ledger): string[] {
  const handlers = bus
    .running()
    .map((run) => ({ run, account: ledger.account(run.listenerId, run.eventId) }));
  const running = handlers.map(({ account }) => account);
  const unsettled = ledger.accounts.filter((account) => account.unsettled > 0);
  const full = handlers.filter(({ run }) => !run.borrowed && !run.reserved).length >= bus.stats().slots;

  const holders = handlers.map(({ run, account }) => {
    const awaited = unsettled.filter(({ record }) => record.by === account && record.unanswered > 0);
    const waitsFor = names(awaited) || reasonOf(run, account);
    return `${account.name} holds ${run.borrowed ? 'a borrowed' : 'a'} slot, and waits for ${waitsFor}`;
  });

  const waiters = unsettled
    .filter((account) => !running.includes(account))
    .map((account) => {
      const { listener, key, name } = account;
      const inLine = (other: Account): boolean => other.listener === listener && Object.is(other.key, key);
      const head = listener.details.mode === 'queued' ? unsettled.find(inLine) : account;
      if (head && head !== account) return `${name} waits in line behind ${head.name}`;
      if (listener.isStream && !(full && bus.stats().waiting > 0))
        return `${name} waits for its stream to be read`;
      const { waitingFor = {}, stages = [] } =
        bus.listeners().find(({ id }) => id === listener.details.id) ?? {};
      const limit = LIMITS.find((one) => waitingFor[one]);
      if (limit && !waitingFor.slot) return `${name} waits under its listener's ${limit}`;
      if (stages.length > 1 && !waitingFor.slot) return `${name} waits in its flow's pipe`;
      if (bus.stats().waiting === 0) return `${name} waits for a timer`;
      return `${name} waits for a slot, held by ${names(running)}`;
    });

  return [...holders, ...waiters].map((line) => `  ${line}`);
}

/** For a bus that is not idle, and has no step or timer left. */
export function describeHang(bus: Bus, ledger: Ledger): Violation {
  return new Violation(
    [
      'Live: the bus hangs. No step or timer is left, and:',
      ...describeWaits(bus, ledger),
      'Real I/O and real timers look like a hang. Wrap them, as in step(() => fetch(url)), or use ctx.sleep.',
    ].join('\n'),
  );
}
