import type { Backpressure } from '../engine/backpressure.js';
import type { WaitReason } from '../engine/job.js';
import type { Outcome } from '../engine/outcome.js';
import type { Mode } from '../engine/lines.js';
import type { PipelineOptions } from '../engine/pipeline-options.js';

/** An outcome that never happened is absent. */
export type OutcomeCounts = Partial<Record<Outcome, number>>;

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
  options: Omit<PipelineOptions<never>, 'where' | 'key' | 'backpressure' | 'mode'> & {
    priority: number;
    detached?: boolean;
    /** Whether it has a `where`. */
    filtered: boolean;
    /** Whether it has a `key`. */
    keyed: boolean;
  };
  /** How many of its values wait for each thing, outside its pipe and its windows. A zero is absent. */
  waitingFor: Partial<Record<WaitReason, number>>;
  /** For a flow with a pipe. */
  stages?: StageStats[];
}

/** One of Headgate's operators in a flow, or one unbroken run of others. */
export interface StageStats {
  /** Such as `batch`, or `rxjs` for a run of others. */
  name: string;
  /** Counts of values. */
  in: number;
  out: number;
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
