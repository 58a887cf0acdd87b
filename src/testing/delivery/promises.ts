import type { Bus } from '../../bus/bus.js';
import type { Settings } from '../../bus/options.js';
import type { Activity, ListenerDetails } from '../../bus/stats.js';
import { Violation } from './errors.js';
import type { Account, Ledger } from './ledger.js';
import type { TrialBroker } from './trial-broker.js';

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

/** Whether the outcome is one that a listener with these options agreed to. */
function wasChosen(
  { outcome, attempts }: Activity,
  { backpressure, mode, options, stages = [] }: ListenerDetails,
): boolean {
  // A flow's own operators can drop for any reason, and their options are not known.
  if (stages.length > 1) return outcome !== 'handled' || attempts > 0;
  return {
    handled: attempts > 0,
    failed: true,
    timedOut: attempts > 0,
    cancelled: mode === 'restart',
    backpressureDropped: backpressure === 'drop_newest',
    suppressed: mode === 'single',
    queueDropped: options.maxQueued !== undefined,
    debounced: options.debounceMs !== undefined,
    throttled: options.throttleMs !== undefined,
  }[outcome];
}

function checkAccount(
  { name, listener, record, due, reached, received, outcomes }: Account,
  broker: TrialBroker | undefined,
): void {
  // A listener that was removed is owed nothing, even if its `where` is what removed it.
  const removed = listener.isRemoved();
  // An event that was cancelled before the fan-out came to the listener is counted, and not shown to it.
  if (record.signal?.aborted) return;
  if (outcomes.length > received || (outcomes.length < received && !removed)) {
    throw new Violation(`Accounted: ${name} has ${outcomes.length} outcomes for ${received} deliveries`);
  }
  if (removed) return;
  // A broker delivers at least once, and keeps what it cannot deliver. There, a spent `once` stays listed.
  const isShort = broker
    ? reached < due && broker.isEmpty && !listener.details.options.once
    : reached !== due;
  if (isShort) throw new Violation(`Delivered: ${name} was due ${due} times, and reached ${reached}`);
  // What was cut off comes again.
  const lost = outcomes.find(
    (activity) => !wasChosen(activity, listener.details) && !(broker && activity.outcome === 'cancelled'),
  );
  if (lost) throw new Violation(`Delivered: ${name} is ${lost.outcome}, which that listener did not choose`);
}

/**
 * Checks Delivered and Accounted on an idle bus. It makes no allowance for a listener that failed, so it
 * checks Isolated too.
 */
export function checkAccounts(bus: Bus, ledger: Ledger, broker?: TrialBroker): void {
  for (const account of ledger.accounts) checkAccount(account, broker);
  const counted = Object.values(bus.stats().outcomes).reduce((sum, count) => sum + count, 0);
  if (counted !== ledger.deliveries.length) {
    throw new Violation(`Accounted: stats() counts ${counted} outcomes of ${ledger.deliveries.length}`);
  }
}
