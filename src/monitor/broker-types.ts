// The JSON of the web API, for the broker and the outbox.
import type { ListenerKey } from '../adapters/sqlite/records.js';

/** What a broker holds for the group, or an outbox holds. A figure that it cannot tell is absent. */
export interface DepthFigures {
  waiting?: number;
  unacknowledged?: number;
  retrying?: number;
  /** Held by an outbox until a time. */
  scheduled?: number;
  dead_letters?: number;
  oldest_age_ms?: number;
}

export interface DepthReport {
  /** Null while it is not known. */
  depth: DepthFigures | null;
  depth_error: string | null;
}

/** This process's counts, as in `transport.stats()`. */
export interface MessageCounts {
  sent: number;
  unsent: number;
  received: number;
  unacknowledged: number;
  held: number;
  pausing: number;
  acknowledged: number;
  unmatched: number;
  redelivered: number;
  postponed: number;
  set_aside: number;
  acknowledged_early: number;
  released: number;
  suspects: number;
  dead_lettered: number;
}

export interface BrokerReport extends DepthReport {
  status: 'idle' | 'connecting' | 'connected' | 'reconnecting' | 'closed';
  /** Why the broker is away. */
  error: string | null;
  group: string | null;
  messages: MessageCounts;
}

/** Where events are before they reach the bus. Each part is null if there is none. */
export interface Transit {
  broker: BrokerReport | null;
  outbox: DepthReport | null;
}

export interface BrokerSample extends DepthFigures {
  connected: boolean;
  /** Retry pauses that this process is spending, beside the broker's `retrying`. */
  pausing: number;
  sent_per_second: number;
  received_per_second: number;
  redelivered_per_second: number;
  unmatched_per_second: number;
}

export interface DeadLetterSummary {
  /** The letter's own: one event has a letter for each listener that gave it up. */
  id: string;
  /** Null, as are `topic` and `replay_command`, for a message that is no event. */
  event_id: string | null;
  topic: string | null;
  listener: ListenerKey | null;
  error: string;
  error_stack: string | null;
  attempts: number;
  time: number;
  replay_command: string | null;
  /** Only with the `payloads` option. */
  payload?: string;
}

export interface DeadLetterPage {
  /** Oldest first. */
  letters: DeadLetterSummary[];
  more: boolean;
  /** Replays all of them. */
  replay_command: string;
}
