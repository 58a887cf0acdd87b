import type { SchedulerLike } from 'rxjs';
import type { Destination } from '../bus/transport-link.js';

/**
 * What an adapter's author writes: how to talk to one kind of broker. `createTransport` adds the rest:
 * the codec, timeouts, reconnection, resending, the prefetch bound, backoff and dead-letter decisions.
 */
export interface Transport {
  /** The broker, as errors should name it: `Redis at db:6379`. */
  readonly name: string;
  /** Where messages go, as spans should name it. */
  readonly destination?: Omit<Destination, 'group'>;
  /** Passwords. They are blanked in every error and warning. */
  readonly secrets?: readonly (string | undefined)[];
  /**
   * Makes one attempt to connect, and never reconnects: after a loss it is called again. It is also
   * called for each dead-letter command, so several can be open at once. Rejects with a
   * `RefusedError` if another attempt cannot help.
   */
  connect(context: ConnectionContext): Promise<Connection>;
}

export interface ConnectionContext {
  /**
   * Aborts when the connection is over, however it ended, and when `connect` fails. Free every socket and
   * timer then. Nothing of the connection is called afterwards, and its open promises need not settle.
   */
  readonly signal: AbortSignal;
  /** Call it when the connection breaks or goes silent, before rejecting anything for that reason. */
  readonly lost: (error: unknown) => void;
  /** Tells the operator of something that does not end the connection. */
  readonly warn: (code: string, message: string) => void;
  /** The bus's clock, for a broker that lives in the process. */
  readonly scheduler?: SchedulerLike;
}

export interface Connection {
  /**
   * Resolves only when the broker has taken responsibility for the message. Up to 1,000 calls overlap,
   * and they must reach the broker in the order of the calls. It must not wait for a consumer or a read.
   */
  send(message: OutgoingMessage): Promise<void>;
  /**
   * Creates the group if it is new, and joins it. Every group gets every message, the members of a group
   * share them, and a new group starts at the oldest that is held. Called at most once.
   * @param prefetch The most messages that will be out at once, those in windows and batches included.
   */
  consume(group: string, prefetch: number, context?: ConsumerContext): Promise<Consumer>;
  deadLetters(group: string): DeadLetterStore;
  /**
   * Stores a message for this group alone, and resolves when the broker has it. It reaches some member with
   * every part unchanged and an `attempt` of 1, after `delayMs` or somewhat later, even if this process is
   * gone by then. Meanwhile it holds up no other message. Calls overlap, and go on after `stop`.
   *
   * A rejection must leave the connection up. After a `RefusedError`, and without this method, the
   * pause before a redelivery is spent in the process.
   */
  postpone?(group: string, message: StoredMessage, delayMs: number): Promise<unknown>;
  /** Changes nothing. Rejects with a `RefusedError` if there is no such group. */
  depth?(group: string): Promise<Depth>;
  /** Creates the group if it is new, so that the broker keeps messages for it from now on. */
  declareGroup?(group: string): Promise<unknown>;
  /** Removes the group with all that is stored for it. Rejects with a `RefusedError` if there is none. */
  deleteGroup?(group: string): Promise<unknown>;
  /** Ends in good order: completes acknowledgements, and frees unacknowledged messages for the group. */
  close(): Promise<void>;
}

export interface OutgoingMessage {
  /** CloudEvents JSON. */
  readonly body: string;
  /** The partition key. */
  readonly key: string | undefined;
  /** Set on a replayed dead letter. Send it to that group alone, or else return it as `onlyFor`. */
  readonly onlyFor?: string;
}

/** What the broker holds for one group. A figure that it cannot tell is absent. */
export interface Depth {
  /** Messages that no process has taken. */
  readonly waiting?: number;
  /** Those that a process has taken and not finished. */
  readonly unacknowledged?: number;
  /** Those that wait out a pause before a redelivery, or were set aside. */
  readonly retrying?: number;
  readonly deadLetters?: number;
  /** The age of the oldest message that is waiting or unacknowledged. */
  readonly oldestAgeMs?: number;
}

export interface ConsumerContext {
  /** The most messages that will be out until `Consumer.widen` is called. */
  readonly initialPrefetch: number;
  /**
   * Asks for messages back, as before a rebalance. Their deliveries that have not begun are withdrawn, and
   * each message is acknowledged or released as soon as its running handlers have ended.
   */
  readonly recall: (messages: Iterable<IncomingMessage>) => void;
}

export interface Consumer {
  /**
   * Waits for messages, and returns at most `max`, oldest first. It may return none after a wait. Calls
   * never overlap, and there is none while `prefetch` messages are out, however long that lasts. A
   * rejection counts as a lost connection.
   */
  receive(max: number): Promise<IncomingMessage[]>;
  /** No `receive` will follow, and the result of an open one is ignored. Acknowledgements go on. */
  stop?(): void;
  /**
   * Called once, when a window or a batch first holds a message. A broker that pushes can be given
   * `initialPrefetch` until then, so that a process does not hoard what others could handle.
   */
  widen?(): Promise<unknown> | void;
  /**
   * Set it if an acknowledgement takes effect only once the earlier messages have theirs. All that came
   * after a held message then counts toward `maxHeld`.
   */
  readonly acksInOrder?: boolean;
  /** Without it, or after a `RefusedError` from it, a message that kills its process keeps coming. */
  readonly suspects?: SuspectStore;
}

/**
 * Counts that the whole group shares, and that outlast a process. One is raised before a message is run
 * alone, and cleared if the process survives. An `id` is at most 32 lower-case letters and digits. A
 * rejection must leave the connection up.
 */
export interface SuspectStore {
  /** Adds one to the count, which starts at 0, and resolves to it when the broker has it. */
  raise(id: string): Promise<number>;
  /** Forgets the count, if there is one. The broker may also forget one that is a day old. */
  clear(id: string): Promise<unknown>;
}

/** A message as the broker has it. */
export interface RawMessage {
  /** The bytes, whoever wrote them. */
  readonly body: Uint8Array;
  /** The broker's own partition key, if it has such a thing. */
  readonly key?: string | undefined;
  /** The producer's headers, without those that the adapter or the broker adds. */
  readonly headers?: Readonly<Record<string, string>> | undefined;
}

export interface StoredMessage extends RawMessage {
  /** At most 16 KB of text, which means nothing to the adapter. */
  readonly note: string;
}

/**
 * A message stays with its consumer until it is acknowledged or released, or the connection ends. Then it
 * must come again. A method that rejects counts as a lost connection.
 */
export interface IncomingMessage extends RawMessage {
  /** 1 at first. It includes earlier deliveries, if the broker counts them. From 3 on, it makes a suspect. */
  readonly attempt: number;
  /** Set on a message that was postponed. */
  readonly note?: string | undefined;
  readonly onlyFor?: string | undefined;
  /** Messages are acknowledged in any order. Each counts toward `prefetch` until this settles. */
  ack(): Promise<unknown> | void;
  /**
   * Gives back a message that was not run, after `stop` or `recall`. It should keep its place and, if the
   * broker allows, its `attempt`. Without this method it goes back when the connection ends.
   */
  release?(): Promise<unknown> | void;
  /** @deprecated It is not called: a redelivery is for one listener, which takes `postpone`. */
  requeue?(): Promise<unknown> | void;
  /** @deprecated It is not called: failed runs are counted in the note of a postponed message. */
  recordAttempt?(attempt: number): Promise<unknown>;
}

/** One group's dead letters. */
export interface DeadLetterStore {
  /** Resolves when the broker has every part, unchanged. */
  add(letter: StoredLetter): Promise<void>;
  /** Yields those that were there when it began, oldest first. Reading removes none. */
  read(): AsyncIterable<StoredLetter & { remove(): Promise<unknown> | void }>;
  /** For a broker that can tell without reading them. */
  count?(): Promise<number>;
  /** Set it if a `read` that stops early would disturb the order. Each is then taken to its end. */
  readonly mustReadAll?: boolean;
}

/** Its note says why it died. */
export interface StoredLetter extends StoredMessage {}
