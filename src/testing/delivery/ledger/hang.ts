import type { Bus } from '../../../bus/bus.js';
import { READER } from '../../../bus/listening/registration.js';
import type { RunningHandler } from '../../../bus/stats.js';
import { Violation } from '../errors.js';
import type { Account, ProcessLedger } from './process-ledger.js';

const OUTSIDE = 'something outside the bus, such as a lock or a promise that nothing settles';

const LIMITS = ['keyConcurrency', 'concurrency', 'rateLimit'] as const;

const names = (accounts: Account[]): string => accounts.map(({ name }) => name).join(', ');

function reasonOf({ waitingOn }: RunningHandler, { steps }: Account): string {
  if (waitingOn === 'publish') return 'a publish to return';
  if (waitingOn === 'sleep') return 'ctx.sleep';
  return steps > 0 ? 'a step' : OUTSIDE;
}

/** Who waits for whom: an indented line for each unsettled delivery. */
export function describeWaits(bus: Bus, ledger: ProcessLedger): string[] {
  const handlers = bus.running().map((run) => ({
    run,
    account: ledger.accountOf(
      { id: run.listenerId, name: run.listener },
      { id: run.eventId, topic: run.topic, time: run.since, data: undefined },
    ),
  }));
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
      const { listener, latest, name } = account;
      const { options, pipe, accounts, paused } = listener.listener!;
      if (paused) return `${name} waits for its listener's pause to end`;
      const inLine = (other: Account): boolean =>
        other.listener === listener && Object.is(other.latest?.key, latest?.key);
      const head = options.mode === 'queued' && !pipe ? unsettled.find(inLine) : account;
      if (head && head !== account) return `${name} waits in line behind ${head.name}`;
      if (options[READER] && !(full && bus.stats().waiting > 0))
        return `${name} waits for its stream to be read`;
      const { waitingFor = {} } = bus.listeners().find(({ id }) => id === accounts.identity.id) ?? {};
      const limit = LIMITS.find((one) => waitingFor[one]);
      if (limit && !waitingFor.slot) return `${name} waits under its listener's ${limit}`;
      if (pipe && !waitingFor.slot) return `${name} waits in its flow's pipe`;
      if (bus.stats().waiting === 0) return `${name} waits for a timer`;
      return `${name} waits for a slot, held by ${names(running)}`;
    });

  return [...holders, ...waiters].map((line) => `  ${ledger.prefix}${line}`);
}

/** For a bus that is not idle, and has no step or timer left. */
export function describeHang(waits: readonly string[]): Violation {
  return new Violation(
    [
      'Live: the bus hangs. No step or timer is left, and:',
      ...waits,
      'Real I/O and real timers look like a hang. Wrap them, as in step(() => fetch(url)), or use ctx.sleep.',
    ].join('\n'),
  );
}
