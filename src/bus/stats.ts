import type { Outcome, OutcomeCounts } from '../engine/outcome.js';
import type { WaitReason } from '../engine/tally.js';
import type { Backpressure } from '../operators/steps/admit.js';
import type { Mode } from '../operators/steps/mode.js';
import type { PipelineOptions } from '../operators/steps/options.js';

export type { OutcomeCounts };

/** At every moment, `received` is `pending` plus the sum of `outcomes`. */
export interface ListenerStats {
  name: string;
  app?: string;
  /** Several patterns are joined by a comma and a space. */
  pattern: string;
  backpressure: Backpressure;
  mode: Mode;
  received: number;
  pending: number;
  outcomes: OutcomeCounts;
}

export interface BusStats {
  /** The limit: `maxConcurrentDispatches`, or what `setSlots` made it. */
  slots: number;
  /** Running handlers. Those on a borrowed or a reserved slot can take this past `slots`. */
  inFlight: number;
  /** Deliveries that wait for a slot. */
  waiting: number;
  /** How often the bus has become saturated. Zero proves that it never was. */
  saturations: number;
  /** Unsettled deliveries and unconfirmed sends: what `maxBacklog` limits. */
  backlog: number;
  backgroundTasks: number;
  /** Background publishes that ran inline. */
  inlineFallbacks: number;
  /** Publishes rejected with `BacklogFullError`. */
  refused: number;
  /** Those of removed listeners too. */
  outcomes: OutcomeCounts;
  listeners: ListenerStats[];
}

export interface ListenerIdentity {
  /** Unique on its bus, which a name need not be. */
  id: number;
  name: string;
  app?: string;
  pattern: string;
}

/** A listener's counts, with how it was registered. */
export interface ListenerDetails extends ListenerStats, ListenerIdentity {
  options: Omit<PipelineOptions<never>, 'where' | 'key' | 'backpressure' | 'mode' | 'pauseWhile'> & {
    priority: number;
    detached?: boolean;
    formerly?: string;
    maxDeliveries?: number;
    /** Whether it has a `where`. */
    filtered: boolean;
    /** Whether it has a `key`. */
    keyed: boolean;
  };
  /** How many of its values wait for each thing, outside its pipe and its windows. A zero is absent. */
  waitingFor: Partial<Record<WaitReason, number>>;
  /** `pauseWhile` holds it. */
  paused: boolean;
  /** For a flow with a pipe: each of Headgate's operators, and each unbroken run of others. */
  stages?: StageStats[];
  /**
   * What its options ask for, in the order in which they act, and then `slot` and `handler`. A `retry` step is
   * added at the end by the first retry.
   */
  steps: StageStats[];
}

/**
 * The counts of one stage of a pipe, or one step of a listener. They count values, not events. For a step, `in`
 * is the sum of `out`, `waiting`, `running`, `filtered` and `lost`. A stage may make one value of many, or many of one.
 */
export interface StageStats {
  /**
   * For a stage: the operator, such as `batch`, or `rxjs` for a run of others. For a step: `where` (or `key`),
   * `backpressure`, `once`, `debounce`, `throttle`, `mode`, `keyConcurrency`, `keyRateLimit`, `concurrency`,
   * `rateLimit`, `pause`, `reader`, `slot`, `handler` or `retry`. A retry comes to the later steps again.
   */
  name: string;
  in: number;
  /** For `handler`: those that were handled, or are to be tried again. */
  out: number;
  /** Those that wait there now. */
  waiting: number;
  /** Of `waiting`, how many wait for each thing. Those in a window or a buffer are left out. */
  waitingFor: Partial<Record<WaitReason, number>>;
  /** Those on which a handler, a `project` or an operator's work is running there now. */
  running: number;
  /** Those that `where` rejected, which are no deliveries. */
  filtered: number;
  /** Those that ended there, by outcome. */
  lost: OutcomeCounts;
  /** Those that `restart` cancelled. Each is also `lost` at the place that it had come to. */
  replaced: number;
}

/** Names a delivery. It holds no payload. */
export interface DeliveryIdentity {
  listener: string;
  listenerId: number;
  app?: string;
  topic: string;
  eventId: string;
}

/** One settled delivery. */
export interface Activity extends DeliveryIdentity {
  outcome: Outcome;
  /** When it settled. */
  time: number;
  /** From the publish to the first attempt, or to the outcome if there was none. */
  waitMs: number;
  /** On a slot, over all attempts. */
  runMs: number;
  attempts: number;
  /** With `failed` and `timedOut`. */
  error?: unknown;
}

/** A handler that holds a slot. */
export interface RunningHandler extends DeliveryIdentity {
  since: number;
  /** The slot is on loan from another handler in the list. */
  borrowed: boolean;
  /** Set when the slot is one of a listener's `reservedSlots`. */
  reserved?: boolean;
  /** Set while it has a publish or a `ctx.sleep` that has not returned. */
  waitingOn?: 'publish' | 'sleep';
}
