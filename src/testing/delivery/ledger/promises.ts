import type { DeadLetter } from '../../../broker/wire/letter.js';
import type { Bus } from '../../../bus/bus.js';
import { internalsOf } from '../../../bus/internals.js';
import type { Listener } from '../../../bus/listening/listener.js';
import type { Settings } from '../../../bus/options.js';
import type { Activity } from '../../../bus/stats.js';
import { isFailure } from '../../../engine/outcome.js';
import { Violation } from '../errors.js';
import type { Ledger } from './ledger.js';
import type { Account, ProcessLedger } from './process-ledger.js';

export function checkBounded(bus: Bus, settings: Settings): Violation | undefined {
  const { slots, backgroundTasks, backlog, listeners } = bus.stats();
  const onShared = bus.running().map(({ borrowed, reserved }) => !borrowed && !reserved);
  const taken = onShared.filter(Boolean).length;
  // After `setSlots` has lowered the limit more may be taken, but then nobody takes one.
  if (onShared.at(-1) && taken > slots)
    return new Violation(`Bounded: ${taken} handlers hold ${slots} slots`);
  if (backgroundTasks > (settings.maxBackgroundTasks ?? Infinity)) {
    return new Violation(`Bounded: ${backgroundTasks} background publishes are unfinished`);
  }
  const pending = listeners.reduce((sum, listener) => sum + listener.pending, 0);
  // Handlers may publish up to twice the limit, and the last event is taken whole.
  return pending > 2 * settings.maxBacklog + listeners.length
    ? new Violation(`Bounded: the backlog is ${backlog}`)
    : undefined;
}

/** Whether the outcome is one that this listener agreed to. */
function wasChosen({ outcome, attempts }: Activity, { pipe, options }: Listener): boolean {
  // A flow's own operators can drop for any reason, and their options are not known.
  if (pipe) return true;
  return {
    handled: attempts > 0,
    failed: true,
    timedOut: attempts > 0,
    cancelled: options.mode === 'restart',
    backpressureDropped: options.backpressure === 'drop_newest',
    suppressed: options.mode === 'single',
    queueDropped: options.maxQueued !== undefined,
    debounced: options.debounceMs !== undefined,
    throttled: options.throttleMs !== undefined,
  }[outcome];
}

/** @param mayBeHeld The bus has deliveries that only a later event can move, as in a `bufferCount`. */
function checkAccount(
  account: Account,
  { isOverBroker, mayBeHeld }: { isOverBroker: boolean; mayBeHeld: boolean },
): string | undefined {
  const { name, listener, record, due, reached, received, outcomes } = account;
  // An event that was cancelled before the fan-out came to the listener is counted, and not shown to it.
  if (record.signal?.aborted) return undefined;
  // Over a broker, each try after a failure counts as a delivery.
  const retries = isOverBroker ? outcomes.filter(({ outcome }) => isFailure(outcome)).length : 0;
  // A listener that was removed is owed nothing, even if its `where` is what removed it.
  const mayBeOpen = listener.isRemoved || mayBeHeld;
  if (outcomes.length > received + retries || (outcomes.length < received && !mayBeOpen)) {
    return `Accounted: ${name} has ${outcomes.length} outcomes for ${received} deliveries`;
  }
  if (listener.isRemoved) return undefined;
  if (!isOverBroker && reached !== due)
    return `Delivered: ${name} was due ${due} times, and reached ${reached}`;
  // What was cut off comes again.
  const lost = outcomes.find(
    (activity) =>
      !wasChosen(activity, listener.listener!) && !(isOverBroker && activity.outcome === 'cancelled'),
  );
  return lost && `Delivered: ${name} is ${lost.outcome}, which that listener did not choose`;
}

/**
 * Checks Delivered and Accounted on an idle bus. It makes no allowance for a listener that failed, so it
 * checks Isolated too.
 */
export function checkAccounts(bus: Bus, { accounts }: ProcessLedger): void {
  const { transport, backlog } = internalsOf(bus);
  for (const account of accounts) {
    const broken = checkAccount(account, { isOverBroker: !!transport, mayBeHeld: backlog.size > 0 });
    if (broken) throw new Violation(broken);
  }
  const counted = Object.values(bus.stats().outcomes).reduce((sum, count) => sum + count, 0);
  const seen = accounts.reduce((sum, { outcomes }) => sum + outcomes.length, 0);
  if (counted !== seen) throw new Violation(`Accounted: stats() counts ${counted} outcomes of ${seen}`);
}

/** Checks Delivered for a group whose broker is empty: each event has reached each listener, in some process. */
export function checkGroup(
  { events }: Ledger,
  processes: readonly ProcessLedger[],
  deadLetters: readonly DeadLetter[],
): void {
  const everyCopy = processes.flatMap(({ listeners }) => [...listeners.values()]);
  const liveCopies = processes.flatMap(({ listeners, isClosed }) =>
    isClosed ? [] : [...listeners.values()],
  );
  for (const { role, name, listener } of liveCopies) {
    const { once, formerly } = listener!.options;
    const copies = everyCopy.filter((copy) => copy.role === role || copy.name === formerly);
    if (once || copies.some(({ isRemoved }) => isRemoved)) continue;
    for (const [id, record] of events) {
      if (!record.dueTo?.has(role) || copies.some(({ accounts }) => accounts.get(record)?.reached)) continue;
      if (deadLetters.some((letter) => letter.id === id)) continue;
      throw new Violation(`Delivered: ${record.label} has left the broker, and never reached '${name}'`);
    }
  }
}
