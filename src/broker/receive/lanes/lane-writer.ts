import { List } from '../../../support/list.js';
import type { LaneMessage } from '../../adapter.js';
import type { BrokerContext } from '../../context.js';
import { entryFor, type KnownListeners, type LaneUse } from '../../known/known-listeners.js';
import { covers } from '../../known/matching.js';
import { idOf, writeNote, type Note } from '../../wire/note.js';
import { SET_ASIDE, type KnownListener } from '../../wire/record.js';
import type { Changes } from '../changes.js';
import type { Message, Part } from '../message.js';
import type { OpenMessages } from '../open-messages.js';
import { Recipient } from '../listeners/recipient.js';
import type { Recipients } from '../listeners/recipients.js';

/** Whose lane a message goes to. With neither, it is set aside. */
export type Addressee = Recipient | KnownListener | undefined;

interface Write {
  readonly message: Message;
  readonly to: Addressee;
  readonly send: (lane: string) => Promise<unknown>;
}

/** A copy that a broker without lanes has no place for. Its message stays unacknowledged instead. */
export interface Parked {
  readonly message: Message;
  readonly note: Note;
}

interface Peers {
  readonly open: OpenMessages;
  readonly known: KnownListeners;
  readonly recipients: Recipients;
  readonly changes: Changes;
  /** A part was cut off while it was moving, and has now arrived. */
  readonly onCutOff: (part: Part) => void;
  readonly onOverflowStored: (recipient: Recipient) => void;
}

/**
 * Puts messages in lanes, in the order of the calls. The message stays pending until the broker has the copy.
 *
 * For a `queued` listener, a lane's events of one key always come before those that are still in the group's
 * queue. So before one is put in the lane, the earlier ones that the listener has in hand are moved there.
 */
export class LaneWriter {
  readonly parked = new Set<Parked>();
  /** How many of the copies that are on their way are of a lane's message. */
  fromLanes = 0;
  readonly #context: BrokerContext;
  readonly #peers: Peers;
  /** Writes wait here while the first of them waits for its lane to be entered in the group's record. */
  #waiting = new List<Write>();
  /** For each listener and key: how many writes are under way. An entry lasts until `behind` is sure to show it. */
  readonly #recentLines = new Map<Recipient, Map<string, number>>();
  #writes = 0;

  constructor(context: BrokerContext, peers: Peers) {
    this.#context = context;
    this.#peers = peers;
  }

  /** How many copies are on their way, or parked. */
  get size(): number {
    return this.#writes + this.parked.size;
  }

  /** Whether the listener's lane has earlier events of this message's key. */
  isBehind(recipient: Recipient, { incoming: { behind }, event: { key } }: Message): boolean {
    if (!recipient.ordered || key === undefined) return false;
    return (
      (recipient.known && behind?.includes(recipient.known.lane)) ||
      (this.#recentLines.get(recipient)?.has(key) ?? false)
    );
  }

  /** A `receive` is about to begin, so its messages will know of every write that has been confirmed. */
  forgetConfirmedLines(): void {
    for (const [recipient, lines] of this.#recentLines) {
      for (const [key, writes] of lines) if (writes === 0) lines.delete(key);
      if (lines.size === 0) this.#recentLines.delete(recipient);
    }
  }

  add(message: Message, to: Addressee, note: Note, onStored?: () => void): void {
    const { lanes, session } = message.membership;
    if (!lanes) {
      message.pending++;
      return void this.parked.add({ message, note });
    }
    if (to instanceof Recipient) this.#holdEarlier(to, message);
    this.#write(message, to, async (lane) => {
      // Two lanes of a listener have just merged. The message goes back, since a copy would forget the crashes that it has caused.
      if (lane === message.lane && to && !(to instanceof Recipient)) return message.record('unfinished');
      await session.call(() => lanes.add(lane, copyOf(message, to, note)));
      onStored?.();
    });
  }

  /** Adds an event that the listener's later ones must follow, whatever their key, until it has caught up with its lane. */
  overflow(message: Message, recipient: Recipient, note: Note): void {
    const { known, overflow } = recipient;
    const willRead = message.membership.lanes && (!known || covers(recipient, known));
    if (willRead && recipient.lane === 'clear') recipient.lane = 'behind';
    overflow.sent++;
    this.add(message, recipient, note, () => {
      overflow.stored++;
      this.#peers.onOverflowStored(recipient);
    });
  }

  /** Moves a part that the bus still has to its lane, where it stays with this process. Not every broker can. */
  hold(part: Part): void {
    this.#holdEarlier(part.recipient, part.message);
    this.#hold(part);
  }

  /** Stores the count of failures with a part that is in its lane already. Not every broker can. */
  annotate({ message: { incoming, membership }, recipient, failures }: Part): void {
    membership.session.tell(() => incoming.annotate?.(writeNote(recipient.note({ failures }))));
  }

  /** The connection has ended, and all its messages will come again. */
  lose(): void {
    this.#waiting = new List();
    this.#writes = this.fromLanes = 0;
    this.#recentLines.clear();
    this.parked.clear();
  }

  #holdEarlier(recipient: Recipient, message: Message): void {
    if (!recipient.ordered) return;
    for (const earlier of message.line ?? []) {
      if (earlier === message) return;
      for (const part of earlier.parts) if (part.recipient === recipient) this.#hold(part);
    }
  }

  #hold(part: Part): void {
    const { message: from, recipient } = part;
    const { membership } = from;
    const { member, session } = membership;
    if (!member?.hold || !part.isLive || part.isHome || part.isMoving || from.state === 'lost') return;
    const { open, onCutOff } = this.#peers;
    part.isMoving = true;
    this.#write(from, recipient, async (lane) => {
      const copy = copyOf(from, recipient, recipient.note({ failures: part.failures }));
      const incoming = await session.call(() => member.hold!(lane, copy));
      if (from.state === 'lost') return;
      const to = open.add(incoming, membership, lane);
      Object.assign(to, { event: from.event, state: from.state, pending: 1 });
      part.isMoving = false;
      if (part.state === 'done') {
        to.record('done');
        return open.settle(to);
      }
      from.parts.splice(from.parts.indexOf(part), 1);
      to.parts.push(part);
      Object.assign(part, { message: to, isHome: true });
      open.settle(from);
      if (part.state === 'cutOff') onCutOff(part);
    });
  }

  #write(message: Message, to: Addressee, send: Write['send']): void {
    message.pending++;
    message.record('copied');
    this.#writes++;
    if (message.lane !== undefined) this.fromLanes++;
    this.#countLine(message, to, 1);
    if (this.#waiting.push({ message, to, send }) === this.#waiting.first) void this.#sendWaiting();
  }

  async #sendWaiting(): Promise<void> {
    const waiting = this.#waiting;
    for (let write; waiting === this.#waiting && (write = waiting.first?.value);) {
      const lane = this.#laneOf(write.to);
      if (write.message.membership.session.error) return;
      if (lane === undefined) await this.#enter(write.to);
      else this.#send(waiting.shift()!, lane);
    }
  }

  #send({ message, to, send }: Write, lane: string): void {
    send(lane).then(
      () => {
        if (message.state === 'lost') return;
        this.#writes--;
        if (message.lane !== undefined) this.fromLanes--;
        this.#context.stats.postponed++;
        this.#countLine(message, to, -1);
        this.#peers.open.settle(message);
        this.#peers.changes.announce();
      },
      (error: unknown) => message.membership.session.end(error),
    );
  }

  /** Absent until the record says that the lane is in use, since only then does anyone read it. */
  #laneOf(to: Addressee): string | undefined {
    const { roster } = this.#peers.known;
    if (!to) return roster.setAside > 0 ? SET_ASIDE : undefined;
    const known = to instanceof Recipient && to.isPresent ? to.known : entryFor(roster, useOf(to));
    return known?.used && known.lane;
  }

  #enter(to: Addressee): Promise<void> {
    if (to instanceof Recipient) this.#peers.recipients.establish(to);
    return this.#peers.known.use(to && useOf(to));
  }

  #countLine({ event: { key }, membership }: Message, to: Addressee, change: number): void {
    if (!(to instanceof Recipient) || !to.ordered || key === undefined || !membership.claimsKeys) return;
    const lines = this.#recentLines.get(to) ?? new Map<string, number>();
    this.#recentLines.set(to, lines.set(key, (lines.get(key) ?? 0) + change));
  }
}

/** A known listener that is no longer in the record has ended meanwhile. */
function useOf(to: Recipient | KnownListener): LaneUse {
  const described = { ...idOf(to), patterns: to.patterns, formerly: to.formerly };
  return to instanceof Recipient
    ? { ...described, isEnded: to.standing === 'ended' }
    : { ...described, lane: to.lane, isEnded: true };
}

function copyOf(
  { incoming: { body, headers }, event: { key } }: Message,
  to: Addressee,
  note: Note,
): LaneMessage {
  const line = to instanceof Recipient ? to.lineOf(key) : to?.ordered && key;
  return { body, key, headers, note: writeNote(note), line };
}
