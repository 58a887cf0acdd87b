import type { Activity, HandlerContext, Receipt, ShutdownResult } from 'headgate';
import type { ListenerSpec, Message } from './system.js';

/** A listener of a running system. */
export interface Member {
  readonly name: string;
  readonly spec: ListenerSpec;
  /** Positions in the trace. */
  addedAt?: number;
  removedAt?: number;
  isPaused?: boolean;
  /** For a flow: the values that came to each stage of its pipe, and last those that came out. */
  readonly passed: Passage[][];
}

/** A value at one point of a pipe. Its events are read from the value itself. */
export interface Passage {
  readonly events: readonly Sent[];
  /** The stage that it came to was seen to filter it out, or to fail it. */
  fate?: 'rejected' | 'threw';
}

/** One call of `publish`. It is the event's data too. */
export interface Sent extends Message {
  /** Counts up from 0, in the order of the calls. */
  readonly seq: number;
  /** The chain of script lines that led to it, which is the same in every run of a steady system. */
  readonly path: string;
  readonly depth: number;
  readonly by: Attempt | undefined;
  readonly background: boolean;
  readonly at: number;
  /** Set when its signal has aborted. */
  aborted?: boolean;
  /** Set when the publish has settled. */
  result?: Receipt | Error;
  readonly deliveries: Map<Member, Delivery>;
}

/** What was seen of one event on its way to one listener. */
export interface Delivery {
  readonly member: Member;
  readonly event: Sent;
  readonly attempts: Attempt[];
  /** One each, if the bus is right. */
  readonly outcomes: Activity[];
  reachedAt?: number;
  settledAt?: number;
}

/** One call of a handler. */
export interface Attempt {
  /** For a batch, that of its first event. */
  readonly delivery: Delivery;
  readonly eventId: string;
  readonly at: number;
  readonly time: number;
  ended?: 'returned' | 'threw' | 'threw permanently' | 'unsubscribed';
  endedAt?: number;
  /** Set only where a reaction listens for it. */
  aborted?: boolean;
  /** Its publishes that have not settled. */
  readonly waitsFor: Set<Sent>;
}

export type Events = Record<string, Sent>;

/** Who runs a script: a client, a callback, or one call of a handler. */
export interface Actor {
  readonly path: string;
  readonly attempt?: Attempt;
  /** The event that it acts on. */
  readonly cause?: Sent;
  readonly publish: HandlerContext<Events>['publish'];
  readonly sleep: (ms: number) => Promise<void>;
}

export type Entry =
  | { is: 'added' | 'removed' | 'paused' | 'resumed'; member: Member }
  | { is: 'publishing' | 'fanning out' | 'aborted' | 'answered'; event: Sent }
  | { is: 'resized'; slots: number }
  | { is: 'reached' | 'settled'; delivery: Delivery }
  | { is: 'started' | 'ended'; attempt: Attempt }
  | { is: 'shutting down' }
  | { is: 'shut down'; result: ShutdownResult }
  /** No promise can settle until the driver acts. */
  | { is: 'at rest' };

export const nameOf = ({ member, event }: Delivery) => `${member.name} on #${event.seq}`;

export const receiptOf = ({ result }: Sent) => (result instanceof Error ? undefined : result);

export const outcomeOf = ({ outcomes }: Delivery) => outcomes[0]?.outcome;

function describe(entry: Entry) {
  switch (entry.is) {
    case 'added':
    case 'removed':
    case 'paused':
    case 'resumed':
      return `${entry.member.name} ${entry.is}`;
    case 'publishing': {
      const { by, seq, topic, value, background } = entry.event;
      const who = by ? nameOf(by.delivery) : 'a client';
      return `${who} publishes #${seq} (${topic}, ${value})${background ? ' in the background' : ''}`;
    }
    case 'fanning out':
      return `#${entry.event.seq} fans out`;
    case 'aborted':
      return `#${entry.event.seq} is aborted`;
    case 'resized':
      return `slots set to ${entry.slots}`;
    case 'answered': {
      const receipt = receiptOf(entry.event);
      const answer = receipt
        ? `${receipt.delivery} ${JSON.stringify(receipt.outcomes)}`
        : (entry.event.result as Error).name;
      return `#${entry.event.seq} answered: ${answer}`;
    }
    case 'reached':
      return `${nameOf(entry.delivery)} reached`;
    case 'settled':
      return `${nameOf(entry.delivery)} is ${outcomeOf(entry.delivery)}`;
    case 'started':
      return `${nameOf(entry.attempt.delivery)} starts`;
    case 'ended':
      return `${nameOf(entry.attempt.delivery)} ${entry.attempt.ended}`;
    case 'shut down':
      return `shut down: ${JSON.stringify(entry.result)}`;
    case 'shutting down':
      return entry.is;
    case 'at rest':
      return '--';
  }
}

export const timeline = (trace: Entry[]) =>
  trace
    .filter((entry, at) => entry.is !== 'at rest' || trace[at - 1]?.is !== 'at rest')
    .map((entry) => `  ${describe(entry)}`)
    .join('\n');
