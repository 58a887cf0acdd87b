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
  released: number;
  suspects: number;
  dead_lettered: number;
}

/** A line of a `queued` listener whose first event has failed, so that the events behind it wait. */
export interface BlockedKey {
  /** Null if the listener has no `key`, and so has one line. */
  key: string | null;
  event_id: string;
  topic: string;
  error: string;
  failures: number;
  since: number;
}

/** A listener that the group knows, in whichever process it runs, and what its lane holds. */
export interface LaneSummary
  extends ListenerKey, Pick<DepthFigures, 'waiting' | 'unacknowledged' | 'oldest_age_ms'> {
  pattern: string;
  /**
   * `paused`: it is paused in every process that has it. `absent`: no process has it, and its lane goes on filling.
   * `ended`: its lane takes no more events, and keeps those that it has.
   */
  state: 'active' | 'paused' | 'absent' | 'ended';
  /** Its events that have failed, and wait for another try. */
  retrying: number;
  /** Oldest first, and at most 20 from each process. */
  blocked: BlockedKey[];
}

export interface BrokerReport extends DepthReport {
  status: 'idle' | 'connecting' | 'connected' | 'reconnecting' | 'closed';
  /** Why the broker is away. */
  error: string | null;
  group: string | null;
  messages: MessageCounts;
  /** Null while the depth is not known, and for a broker that has no lanes. */
  listeners: LaneSummary[] | null;
}

/** Where events are before they reach the bus. Each part is null if there is none. */
export interface Transit {
  broker: BrokerReport | null;
  outbox: DepthReport | null;
}

export interface BrokerSample extends DepthFigures {
  connected: boolean;
  /** The part of the group's `retrying` that waits in this process. */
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
