import type { SchedulerLike } from 'rxjs';
import type { Destination } from '../bus/transport-link.js';

/**
 * What an adapter's author writes: how to talk to one kind of broker. `createTransport` adds the rest:
 * the codec, timeouts, reconnection, resending, retries, dead letters, and every decision about lanes.
 * An adapter stores and hands out messages. It never reads a note, a record or an announcement.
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
   * called for each command, so several can be open at once. Rejects with a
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
   * @param prefetch How many messages a broker that pushes should send ahead. It is no limit on how many
   * are out, since windows and retries hold more: widen when `receive` is called and all credit is used.
   */
  consume(group: string, prefetch: number, context: ConsumerContext): Promise<Consumer>;
  deadLetters(group: string): DeadLetterStore;
  /**
   * Offer both this and `Consumer.member`, or neither. Without them the group does not know its listeners,
   * and a message stays unacknowledged until every listener in the process has finished with it.
   */
  lanes?(group: string): Lanes;
  /** Counts the group's queue, without its lanes. Rejects with a `RefusedError` if there is no such group. */
  depth?(group: string): Promise<Depth>;
  /** Creates the group if it is new, so that the broker keeps messages for it from now on. */
  declareGroup?(group: string): Promise<unknown>;
  /** Removes the group with its record, lanes and letters. Rejects with a `RefusedError` if there is none. */
  deleteGroup?(group: string): Promise<unknown>;
  /** Ends in good order: completes acknowledgements, and frees unacknowledged messages for the group. */
  close(): Promise<void>;
}

export interface OutgoingMessage {
  /** CloudEvents JSON. */
  readonly body: string;
  /** The partition key. */
  readonly key: string | undefined;
  /** Set on a replay, if there are no lanes. Send it to that group alone, or else return it as `onlyFor`. */
  readonly onlyFor?: string;
}

/** What the broker holds in a group's queue, or in one lane. A figure that it cannot tell is absent. */
export interface QueueDepth {
  /** Messages that no process has taken. */
  readonly waiting?: number;
  /** Those that a process has taken and not finished. */
  readonly unacknowledged?: number;
  /** The age of the oldest message that is waiting or unacknowledged. */
  readonly oldestAgeMs?: number;
}

export interface Depth extends QueueDepth {
  /** Messages that wait out a pause before a retry, or were set aside. An adapter adds only its own. */
  readonly retrying?: number;
  readonly deadLetters?: number;
}

export interface ConsumerContext {
  /**
   * Asks for messages back, as before a rebalance. Their deliveries that have not begun are withdrawn, and
   * each message is acknowledged or released as soon as its running handlers have ended. Until all of a key's
   * messages are answered, hand out none of that key: a later one may be released first, and would overtake.
   */
  readonly recall: (messages: Iterable<IncomingMessage>) => void;
  /**
   * With lanes, call it within a second of any change to the record or the members, and not otherwise.
   *
   * One rule keeps a deploy from losing events: if a `save` resolved before a message was sent, this must
   * be called with that record, or a later one, before `receive` returns that message. So either check the
   * revision with or after each read of messages, or let `save` wait until every live member must have
   * seen it, and return no message while your own view may be older than that.
   */
  readonly changed: (state: GroupState) => void;
}

export interface Consumer {
  /**
   * Waits for messages of the group's queue, and returns at most `max`, oldest first. It may return none
   * after a wait. Calls never overlap, and there is none while the process is full, however long that
   * lasts. A rejection counts as a lost connection.
   *
   * While the stored record lists an `ordered` lane, and unless `Lanes.follows` is set:
   * - The messages of one key go out in order, and to one member at a time. Pass over a key of which
   *   another member has a message out, however many wait, and go on to other keys. Messages that come back
   *   go out again before the later ones of their key. A message with no key is free.
   * - Each message that has a key must have `behind`.
   */
  receive(max: number): Promise<IncomingMessage[]>;
  /** No `receive` will follow, and the result of an open one is ignored. All else goes on until `close`. */
  stop?(): void;
  /** Without it, or after a `RefusedError` from it, a message that kills its process keeps coming. */
  readonly suspects?: SuspectStore;
  readonly member?: Member;
}

/**
 * What a group keeps beside its queue: one record, which lists its known listeners, and a lane for each.
 * A lane is a queue of the messages that are left for one listener. Its name is at most 48 lower-case
 * letters, digits and hyphens. It comes to exist at its first use, and lasts until it is removed.
 *
 * A command calls these without joining. A process that has joined treats a rejection as a lost
 * connection. Reject with a `RefusedError` that names the right, if one is missing; `consume` should try
 * the rights first, so that `start` is refused.
 */
export interface Lanes {
  /**
   * Set it if the group's queue cannot give each key to one member, or cannot tell `behind`. The broker then
   * feeds each `ordered` lane itself, as with a queue on the exchange or a consumer group of its own:
   * - From the `save` that first lists it until one that does not, the lane gets every message that is
   *   sent, whatever its topic, with no note. It keeps what it has after that, and it still takes `add`.
   * - It gives a key's messages to one member at a time, in order. `line` and `except` may be ignored.
   * - Messages of the group's queue have `copiedTo`.
   */
  readonly follows?: boolean;
  /** Includes every `save` and `announce` that resolved before the call. It creates nothing. */
  read(): Promise<GroupState>;
  /**
   * Stores the record, if the stored revision is one less than its own, and resolves to whether it did.
   * Of several that try at once, only one may succeed. The record must be as durable as a message.
   */
  save(record: GroupRecord): Promise<boolean>;
  /**
   * Puts a message at the end of a lane, and resolves when the broker has every part, unchanged. Many calls
   * overlap, so batch them. With those of `Member.hold`, they must reach a lane in the order of the calls,
   * and once one has failed, no later one of its `line` may be stored.
   */
  add(lane: string, message: LaneMessage): Promise<unknown>;
  /** Changes nothing. A lane that does not exist is empty. */
  depth(lane: string): Promise<QueueDepth>;
  /** Removes a lane with its messages, if it exists. */
  remove(lane: string): Promise<unknown>;
}

export interface GroupRecord {
  /** 1 for the group's first record. */
  readonly revision: number;
  /** About 150 bytes for each known listener. It changes at a start, a deploy or a command, and seldom else. */
  readonly text: string;
  /** The lanes whose listeners need each key's events in order. */
  readonly ordered: readonly string[];
}

export interface GroupState {
  /** Absent until the first `save`. */
  readonly record: GroupRecord | undefined;
  /** The latest announcement of each live member, this one included, in any order. */
  readonly members: readonly string[];
}

export interface LaneMessage extends StoredMessage {
  /**
   * The messages of one line leave a lane in order, and go to one member at a time, as a key's do in
   * `receive`. It is the event's key. A message with no line is free.
   */
  readonly line: string | undefined;
}

/** What a process does with lanes once it has joined. A rejection counts as a lost connection. */
export interface Member {
  /**
   * Replaces what `GroupState.members` has for this member. It is listed until its connection ends: no
   * longer than `close` takes, and for 30 s or so after a crash. Calls never overlap.
   */
  announce(text: string): Promise<unknown>;
  /**
   * Begins to read a lane. Only lanes that are `ordered`, or have been added to, are opened, and only by
   * the processes that have their listener. A lane may be opened again after its reader is closed.
   * @param ready Call it within a second of when `take` may find more: after any member's `add`, or when
   * messages come back or a line becomes free. A needless call does no harm.
   */
  open(lane: string, ready: () => void): LaneReader;
  /**
   * Like `Lanes.add`, but the message is out with this member from the start, and so is its line. A message
   * that waits for a retry moves here, so that the one in the group's queue can be acknowledged. It is
   * optional only with `Lanes.follows`. Without it, that message stays unacknowledged where it is.
   */
  hold?(lane: string, message: LaneMessage): Promise<IncomingMessage>;
}

export interface LaneReader {
  /**
   * Returns at most `max` messages, oldest first as far as lines allow, and does not wait for new ones.
   * Fewer than `max` says that the lane has no more for this member now, counting each `add` of this
   * connection that had resolved before the call. Then the next call follows `ready`, or a change here.
   * Calls on one reader never overlap.
   * @param except Lines to pass over, since they are blocked in this process. It must stay quick when a
   * million messages wait in them.
   */
  take(max: number, except: ReadonlySet<string>): Promise<IncomingMessage[]>;
  /** No `take` is open, and none will follow. Free what was fetched ahead. Messages that are out stay out. */
  close(): Promise<unknown> | void;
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
 * A message of the group's queue or of a lane. It stays with its member, for hours if need be, until it is
 * acknowledged or released, or the connection ends. Then it must come again, in its place. If another member
 * may have been given it, call `lost`. Where the broker limits how long a message may be out, store it afresh
 * within `maxHoldMs`, unseen. A method that rejects counts as a lost connection.
 */
export interface IncomingMessage extends RawMessage {
  /** 1 at first. It includes earlier deliveries, if the broker counts them. From 3 on, it makes a suspect. */
  readonly attempt: number;
  /** Set on a message of a lane. Hand out a retry that an earlier release stored through `receive`, with its note. */
  readonly note?: string | undefined;
  readonly onlyFor?: string | undefined;
  /**
   * The `ordered` lanes that have a message, out or not, whose `line` is this message's key. Work it out
   * during the `receive` that returns the message, and not before the key was free for this member.
   */
  readonly behind?: readonly string[] | undefined;
  /** With `Lanes.follows`: the lanes that are sure to have got this message from the broker. */
  readonly copiedTo?: readonly string[] | undefined;
  /** Messages are acknowledged in any order, but those of one key must take effect in the order of the calls. */
  ack(): Promise<unknown> | void;
  /**
   * Gives back a message that is not finished. It should keep its place and, if the broker allows, its
   * `attempt`. Without this method it goes back when the connection ends. With lanes it is required.
   */
  release?(): Promise<unknown> | void;
  /** Replaces the note of a lane's message, in place. Without it, a crash forgets how often the message failed. */
  annotate?(note: string): Promise<unknown> | void;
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
