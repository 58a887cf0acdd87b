import type { OutcomeCounts } from '../../engine/outcome.js';
import type { Tally } from '../../engine/tally.js';
import type { ListenerDetails, ListenerStats, StageStats } from '../stats.js';
import { withApp } from './accounts.js';
import type { Listener } from './listener.js';

/** The options that are functions or objects of the user's, or are reported elsewhere. */
const UNLISTED = ['where', 'key', 'name', 'app', 'signal', 'onError', 'backpressure', 'mode', 'pauseWhile'];

export function statsOf({ accounts, options }: Listener): ListenerStats {
  const { identity, receivedCount: received, pending, outcomes } = accounts;
  const { name, pattern } = identity;
  const { backpressure = 'block', mode = 'parallel' } = options;
  return withApp(identity, {
    name,
    pattern,
    backpressure,
    mode,
    received,
    pending,
    outcomes: { ...outcomes },
  });
}

export function detailsOf(listener: Listener): ListenerDetails {
  const { accounts, options, tallies, pipe, paused } = listener;
  const { where, key, priority = 0 } = options;
  const listed = Object.fromEntries(Object.entries(options).filter(([name]) => !UNLISTED.includes(name)));
  const waitingFor: ListenerDetails['waitingFor'] = {};
  for (const { reason, size } of tallies) if (reason && size > 0) waitingFor[reason] = size;
  return Object.assign(
    statsOf(listener),
    {
      id: accounts.identity.id,
      options: Object.assign(listed, { priority, filtered: !!where, keyed: !!key }),
      waitingFor,
      paused,
      steps: tallies.map((tally) => countsOf(tally, [tally])),
    },
    pipe && { stages: pipe.stages.map((stage) => countsOf(stage, stage.tallies.values())) },
  );
}

function countsOf(step: Pick<Tally, 'name' | 'in' | 'out'>, tallies: Iterable<Tally>): StageStats {
  const lost: OutcomeCounts = {};
  const waitingFor: StageStats['waitingFor'] = {};
  const counts = {
    name: step.name,
    in: step.in,
    out: step.out,
    waiting: 0,
    waitingFor,
    running: 0,
    filtered: 0,
    replaced: 0,
    lost,
  };
  for (const tally of tallies) {
    counts[tally.name === 'handler' ? 'running' : 'waiting'] += tally.size;
    if (tally.reason && tally.size > 0)
      waitingFor[tally.reason] = (waitingFor[tally.reason] ?? 0) + tally.size;
    counts.filtered += tally.filtered;
    counts.replaced += tally.replaced;
    for (const outcome of Object.keys(tally.lost) as (keyof OutcomeCounts)[])
      lost[outcome] = (lost[outcome] ?? 0) + tally.lost[outcome]!;
  }
  return counts;
}

/** How many of its values wait for something that only other work can give them. */
export function blockedIn({ tallies, options, paused }: Listener): number {
  // Time ends a wait in a line that a rate, a pause or a retry holds back.
  const isHeldBack =
    (options.rateLimit ?? options.keyRateLimit ?? paused) ||
    tallies.some(({ reason, size }) => reason === 'retry' && size > 0);
  return tallies.reduce(
    (sum, { reason, size }) =>
      reason === 'slot' || reason === 'reader' || (reason && !isHeldBack) ? sum + size : sum,
    0,
  );
}
