// The JSON of the web API. Times are milliseconds on the bus's clock.
import type { FailureGroupRecord, FailureRecord } from '../adapters/sqlite/records.js';
import type { Backpressure, Mode } from '../bus/index.js';
import type { BrokerSample, DepthFigures, Transit } from './broker-types.js';

export interface Counts {
  handled_count: number;
  failed_count: number;
  timed_out_count: number;
  cancelled_count: number;
  backpressure_dropped_count: number;
  suppressed_count: number;
  queue_dropped_count: number;
  debounced_count: number;
  throttled_count: number;
}

/** Over a listener's latest runs. */
export interface Percentiles {
  p50: number;
  p95: number;
  p99: number;
  max: number;
}

/** How many of a listener's values wait for each thing now. A zero is absent. */
export interface Waits {
  slot?: number;
  queued?: number;
  key_concurrency?: number;
  key_rate_limit?: number;
  concurrency?: number;
  rate_limit?: number;
  /** The end of a `pauseWhile`. */
  pause?: number;
  retry?: number;
  /** The loop that reads a stream. */
  reader?: number;
  /** Room in an operator of its pipe, such as `gate` or `concatMap`. A window or a buffer does not count. */
  pipe?: number;
}

/** An outcome, as the API and the metrics spell it. */
export type OutcomeName = keyof Counts extends `${infer Name}_count` ? Name : never;

/**
 * The bus's counts for one stage of a flow's pipe, or for one step that a listener's options ask for. They count
 * values, not events. For a step, `in` is the sum of `out`, `waiting`, `running`, `filtered` and `lost`. An operator
 * may make one value of many, or many of one.
 */
export interface FlowStage {
  /** As in `bus.listeners()`. For a stage: one of Headgate's operators, or `rxjs` for an unbroken run of others. */
  name: string;
  in: number;
  out: number;
  /** Those that wait there now, for whatever reason. */
  waiting: number;
  /** Of `waiting`: those that wait for a slot, a limit, their turn or the end of a pause. */
  held_up: number;
  running: number;
  /** Those that `where` rejected, which are no deliveries. */
  filtered: number;
  /** Those that ended there. A zero is absent. */
  lost: Partial<Record<OutcomeName, number>>;
  /** Those that its `restart` cancelled. Each is also `lost` at the place that it had come to. */
  replaced: number;
}

export interface ListenerSummary extends Counts {
  /** Unique on its bus. A reload gives a listener a new one. */
  id: number;
  name: string;
  app: string | null;
  /** 1, unless several listeners of one app share a name. */
  occurrence: number;
  pattern: string;
  backpressure: Backpressure;
  mode: Mode;
  options: {
    priority: number;
    filtered: boolean;
    keyed: boolean;
    once: boolean;
    debounce_ms: number | null;
    throttle_ms: number | null;
    max_queued: number | null;
    overflow: string | null;
    timeout_ms: number | null;
    /** `delay_ms` is null where a function gives the pause. */
    retry: { attempts: number; delay_ms: number | null } | null;
    concurrency: number | null;
    key_concurrency: number | null;
    rate_limit: { limit: number; per_ms: number } | null;
    key_rate_limit: { limit: number; per_ms: number } | null;
    reserved_slots: number;
    detached: boolean;
  };
  /** Empty, unless it is a flow with a pipe. */
  stages: FlowStage[];
  waiting_for: Waits;
  /** Its `pauseWhile` holds it. */
  paused: boolean;
  /** `pending` plus the nine counts. */
  received: number;
  pending: number;
  /** How long, at least, deliveries have waited with none starting, as of the last interval. */
  waiting_for_ms: number;
  /** How much of the p95 wait it did not ask for with a window, a buffer or work in its pipe. */
  late_by_ms: number;
  /** Settled deliveries whose handler was called. */
  run_count: number;
  /** Drops / (runs + drops), from 0 to 1. */
  backpressure_drop_rate: number;
  wait_ms: Percentiles | null;
  run_ms: Percentiles | null;
}

export interface SlotHolder {
  name: string;
  app: string | null;
  occurrence: number;
  /** Of the slots that were held, from 0 to 1. For drops, it is averaged over those of the latest overload. */
  share: number;
}

/** The end of the latest interval at which a listener's deliveries waited for a slot or a limit. */
export interface LastWait {
  time: number;
  waiting_for: Waits;
  /** For each of `stages`, what was `held_up` there. */
  held_up_in_stages: number[];
  /** Largest share first. Empty unless they waited for a slot. */
  slot_holders: SlotHolder[];
}

export interface ListenerReport extends ListenerSummary {
  /** What comes after `stages`: a step for each option that it has, and then `slot` and `handler`. */
  steps: FlowStage[];
  /** Calls of the handler that are running now. */
  running_count: number;
  /** Of `failed_count`: `where`, `key` or an operator threw. */
  failed_before_run_count: number;
  /** Of `cancelled_count`: the handler had been called. */
  cancelled_in_run_count: number;
  /** Of the latest drop for want of one of the bus's slots. */
  last_drop_time: number | null;
  /** Who held the slots when this listener dropped, largest share first. */
  slot_holders: SlotHolder[];
  last_wait: LastWait | null;
  failures: Failure[];
}

export interface BusGauges extends Counts {
  time: number;
  slots: number;
  /** Of the shared slots. */
  slots_in_use: number;
  saturations: number;
  in_flight: number;
  waiting: number;
  backlog: number;
  background_tasks: number;
  inline_fallbacks: number;
  refused: number;
  listener_count: number;
}

/** One interval of the bus's history. */
export interface Sample {
  time: number;
  slots: number;
  /** At its end; or all of them, if the bus was saturated during it. */
  slots_in_use: number;
  waiting: number;
  background_tasks: number;
  /** The longest wait that ended in it or still goes on, beyond any window that its listener asked for. */
  max_wait_ms: number;
  handled_per_second: number;
  failed_per_second: number;
  dropped_per_second: number;
  queue_dropped_per_second: number;
  inline_fallbacks_per_second: number;
  broker?: BrokerSample;
  outbox?: DepthFigures;
}

export interface RunningSummary {
  listener_id: number;
  listener: string;
  app: string | null;
  occurrence: number;
  topic: string;
  event_id: string;
  since: number;
  held_ms: number;
  borrowed: boolean;
  reserved: boolean;
  waiting_on: 'publish' | 'sleep' | null;
}

export interface JobSummary {
  app: string;
  name: string;
  schedule: string;
  /** The IANA zone in which `schedule` is meant, if that is known. */
  time_zone: string | null;
  next_time: number | null;
}

/** An app whose latest load or reload failed. */
export interface FailedLoad {
  app: string;
  /** An earlier version of it is still running. */
  running: boolean;
  error: string;
  time: number;
}

export interface Failure extends FailureRecord {
  /** A short rendering of the event's data. Only with the `payloads` option. */
  payload?: string;
}

export interface FailureGroup extends FailureGroupRecord {
  /** As in `Failure`, for the latest. */
  payload?: string;
}

export interface FailureGroupPage {
  groups: FailureGroup[];
  /** The groups that match, on all pages. */
  total: number;
  /** The failures in those groups. */
  failure_count: number;
  /** The store could not be read yet, so it may hold more. */
  store_unread: boolean;
}

export interface Readiness {
  ready: boolean;
  reason: string | null;
}

export interface Health {
  /** `degraded`: the bus is closing, or its store, broker or outbox has a fault. `closed`: the bus has shut down. */
  status: 'ok' | 'degraded' | 'closed';
  store: 'none' | 'ok' | 'failing';
  store_error: string | null;
  /** These three are there only while they apply. */
  broker_error?: string;
  outbox_error?: string;
  closing?: boolean;
}

/** One message of the live feed. After the first, `listeners` and `samples` hold only what is new. */
export interface FeedFrame extends Transit {
  first: boolean;
  interval_ms: number;
  /** Whether the monitor has a token, so that there is something to sign out of. */
  signed_in: boolean;
  /** The `configFile` option. */
  config_file: string | null;
  health: Health;
  bus: BusGauges;
  listeners: ListenerSummary[];
  removed: number[];
  samples: Sample[];
  /** The oldest 200. */
  running: RunningSummary[];
  /** The soonest 1,000. */
  jobs: JobSummary[];
  failed_loads: FailedLoad[];
}
