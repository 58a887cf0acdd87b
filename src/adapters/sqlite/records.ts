import type { Backpressure, ListenerDetails, Mode } from '../../bus/index.js';

/** What makes a listener the same one after a reload or a restart. */
export interface ListenerKey {
  app: string | null;
  name: string;
  /** 1, unless several listeners of one app share a name. */
  occurrence: number;
}

/** How a listener was registered. It holds no counts: those are live only. */
export interface ListenerRecord extends ListenerKey {
  pattern: string;
  backpressure: Backpressure;
  mode: Mode;
  /** As it is read back, a function such as `retry.delayMs` is null. */
  options: ListenerDetails['options'];
}

/** A delivery that failed or timed out. It holds no payload. */
export interface FailureRecord {
  time: number;
  app: string | null;
  listener: string;
  /** Which of the listeners with this app and name. The default is 1. */
  occurrence?: number;
  topic: string;
  event_id: string;
  outcome: 'failed' | 'timed_out';
  attempts: number;
  error_name: string;
  error_message: string;
  error_stack: string | null;
}

/** One listener's failures with one error name and message. The inherited fields are those of the latest. */
export interface FailureGroupRecord extends FailureRecord {
  count: number;
  first_time: number;
}

/** What a monitor starts with. Both lists are newest first. */
export interface FailureHistory {
  failures: FailureRecord[];
  groups: FailureGroupRecord[];
}

/** What has changed since the last write. Removals apply before registrations. */
export interface StoreBatch {
  /** Now, on the bus's clock. */
  time: number;
  /** `registered` is every listener that there is, so any other row is of one that has gone. */
  complete: boolean;
  registered: ListenerRecord[];
  removed: ListenerKey[];
  failures: FailureRecord[];
  /** Each takes the place of the group with its listener, error name and message. */
  groups?: FailureGroupRecord[];
  removedGroups?: FailureGroupRecord[];
}

/** What the monitor keeps across restarts. A call that rejects has changed nothing, and may be tried again. */
export interface Store {
  write(batch: StoreBatch): Promise<void>;
  /** Every listener on record. `removedAt` is null for one that was registered at the last write. */
  listeners(): Promise<(ListenerRecord & { removedAt: number | null })[]>;
  /** The latest failures, newest first. */
  failures(limit: number): Promise<FailureRecord[]>;
  /** Every group, and up to `limit` failures, of which each listener has an equal share. */
  failureHistory?(limit: number): Promise<FailureHistory>;
  /** Waits for the calls under way. */
  close(): Promise<void>;
}
