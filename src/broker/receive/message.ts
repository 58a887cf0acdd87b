import type { BusEvent } from '../../bus/events.js';
import type { Failure, Handover } from '../../bus/feed/types.js';
import type { Chained } from '../../support/list.js';
import type { IncomingMessage } from '../adapter.js';
import type { Membership } from './membership.js';
import { readNote, type Note } from '../wire/note.js';
import type { PartState, Recipient } from './listeners/recipient.js';

/**
 * ```
 * taken ──> open ──> finished ──> answering ──> answered
 *   └────────┴──> leaving ──┘
 * ```
 * - `taken`: it waits for room, and no listener has seen it.
 * - `open`: some part of it has not ended, or is on its way to a lane.
 * - `leaving`: as `open`, but it is wanted back, so nothing more of it begins.
 * - `finished`: it waits for the earlier messages of its key to be answered.
 * - `answering`: it is being acknowledged or released.
 * - `answered`: the broker has taken that answer.
 * - `lost`: its connection ended, in any of those states. The broker will hand it out again.
 */
export type MessageState = 'taken' | 'open' | 'leaving' | 'finished' | 'answering' | 'answered' | 'lost';

/** One message of the group's queue or of a lane, from when it is taken until it is answered. */
export class Message implements Chained<Message> {
  previous: Message | undefined = undefined;
  next: Message | undefined = undefined;
  state: MessageState = 'taken';
  /**
   * What has become of it so far, which decides its answer. `done`: a listener has finished with it.
   * `copied`: a lane has it for some listener. `unfinished`: something is left that no lane has, so it must go back.
   */
  result: 'nothing' | 'done' | 'copied' | 'unfinished' = 'nothing';
  /** Set once it has been decoded. */
  event!: BusEvent;
  readonly note: Note;
  readonly parts: Part[] = [];
  /** The parts that have not ended, and the writes that are under way. */
  pending = 0;
  /** The unanswered messages of its key, oldest first, if they must be answered in order. */
  line: Message[] | undefined = undefined;

  /**
   * @param membership An answer goes through the connection that the message came on, and no other.
   * @param lane Absent for a message of the group's queue.
   */
  constructor(
    readonly incoming: IncomingMessage,
    readonly membership: Membership,
    readonly lane: string | undefined,
  ) {
    this.note = readNote(incoming.note);
  }

  /** Whether it, or a message that it was copied from, came more than once. */
  get mayRepeat(): boolean {
    return this.note.repeated ?? this.incoming.attempt > 1;
  }

  /** A later result replaces an earlier one only if it weighs more. */
  record(result: 'done' | 'copied' | 'unfinished'): void {
    if (this.result !== 'unfinished' && (result !== 'done' || this.result === 'nothing'))
      this.result = result;
  }
}

/** What one listener of this process has to do for a message. */
export class Part {
  /** Only `Recipient.move` sets it, since the recipient counts its parts by state. */
  state: PartState = 'left';
  handover!: Handover<Part>;
  /** Its failed runs, here and before it came here. */
  failures: number;
  /** Its latest failure, and the time of its first. */
  failed: { failure: Failure<Part>; since: number } | undefined = undefined;
  /** It is on its way to its lane, where it stays with this process. */
  isMoving = false;
  /** How far its dead letter has come. Until that is stored, it keeps its place in its key's order. */
  letter: 'storing' | 'stored' | undefined = undefined;

  /**
   * @param message It changes when the part moves to its lane, or its message comes back after a loss.
   * @param isHome The message is in the listener's own lane, and is for no other.
   * @param sequence Its place among the parts that the bus has been handed.
   */
  constructor(
    public message: Message,
    readonly recipient: Recipient,
    public isHome: boolean,
    readonly earlierFailures: number,
    readonly sequence: number,
  ) {
    this.failures = earlierFailures;
  }

  /** Whether the bus still has it. */
  get isLive(): boolean {
    return this.state !== 'cutOff' && this.state !== 'left' && this.state !== 'done';
  }
}

/** The order in which to withdraw parts, so that withdrawing one does not let the next in its line begin. */
export const newestFirst = (parts: Iterable<Part>): Part[] =>
  [...parts].sort((a, b) => b.sequence - a.sequence);
