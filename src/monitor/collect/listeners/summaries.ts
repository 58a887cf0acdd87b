import type { BusStats, ListenerDetails, Outcome, RunningHandler } from '../../../bus/index.js';
import type { BusGauges, Counts, ListenerSummary, RunningSummary } from '../../api-types.js';
import { holdsSharedSlot } from './blame.js';
import { outcomeNames, summariseStage, waitsOf } from './stages.js';
import type { Tally } from './tally.js';
import type { WaitWatch } from './wait-watch.js';

const countFields = Object.entries(outcomeNames).map(
  ([outcome, name]) => [outcome as Outcome, `${name}_count` as const] as const,
);

function countsOf(outcomes: BusStats['outcomes']): Counts {
  const counts = {} as Counts;
  for (const [outcome, field] of countFields) counts[field] = outcomes[outcome] ?? 0;
  return counts;
}

function retryOf({ options: { retry } }: ListenerDetails): ListenerSummary['options']['retry'] {
  if (!retry) return null;
  const { attempts, delayMs = 0 } = retry;
  return { attempts, delay_ms: typeof delayMs === 'number' ? delayMs : null };
}

const rateOf = (rate: ListenerDetails['options']['rateLimit']): ListenerSummary['options']['rate_limit'] =>
  rate ? { limit: rate.limit, per_ms: rate.perMs } : null;

export function summarise(
  listener: ListenerDetails,
  occurrence: number,
  watch: WaitWatch,
  tally?: Tally,
): ListenerSummary {
  const { options, outcomes } = listener;
  const { handled = 0, failed = 0, timedOut = 0, backpressureDropped: drops = 0 } = outcomes;
  const runs = handled + failed + timedOut + (tally ? tally.cancelledInRun - tally.failedBeforeRun : 0);
  const wait = tally?.wait.percentiles() ?? null;
  return {
    id: listener.id,
    name: listener.name,
    app: listener.app ?? null,
    occurrence,
    pattern: listener.pattern,
    backpressure: listener.backpressure,
    mode: listener.mode,
    options: {
      priority: options.priority,
      filtered: options.filtered,
      keyed: options.keyed,
      once: options.once ?? false,
      debounce_ms: options.debounceMs ?? null,
      throttle_ms: options.throttleMs ?? null,
      max_queued: options.maxQueued ?? null,
      overflow: options.overflow ?? null,
      timeout_ms: options.timeoutMs ?? null,
      retry: retryOf(listener),
      concurrency: options.concurrency ?? null,
      key_concurrency: options.keyConcurrency ?? null,
      rate_limit: rateOf(options.rateLimit),
      key_rate_limit: rateOf(options.keyRateLimit),
      reserved_slots: options.reservedSlots ?? 0,
      detached: options.detached ?? false,
    },
    stages: listener.stages?.map(summariseStage) ?? [],
    waiting_for: waitsOf(listener),
    paused: listener.paused,
    received: listener.received,
    pending: listener.pending,
    waiting_for_ms: watch.standstillMs,
    late_by_ms: watch.unchosen(wait?.p95 ?? 0, listener),
    run_count: runs,
    backpressure_drop_rate: drops && drops / (runs + drops),
    wait_ms: wait,
    run_ms: tally?.run.percentiles() ?? null,
    ...countsOf(outcomes),
  };
}

export function gaugesOf(stats: BusStats, running: RunningHandler[], time: number): BusGauges {
  return {
    time,
    slots: stats.slots,
    slots_in_use: running.filter(holdsSharedSlot).length,
    saturations: stats.saturations,
    in_flight: stats.inFlight,
    waiting: stats.waiting,
    backlog: stats.backlog,
    background_tasks: stats.backgroundTasks,
    inline_fallbacks: stats.inlineFallbacks,
    refused: stats.refused,
    listener_count: stats.listeners.length,
    ...countsOf(stats.outcomes),
  };
}

export function summariseRun(run: RunningHandler, occurrence: number, time: number): RunningSummary {
  return {
    listener_id: run.listenerId,
    listener: run.listener,
    app: run.app ?? null,
    occurrence,
    topic: run.topic,
    event_id: run.eventId,
    since: run.since,
    held_ms: time - run.since,
    borrowed: run.borrowed,
    reserved: run.reserved ?? false,
    waiting_on: run.waitingOn ?? null,
  };
}
