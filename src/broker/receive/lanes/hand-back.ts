import { isSameListener } from '../../wire/note.js';
import type { LaneWriter } from './lane-writer.js';
import { newestFirst, type Message, type Part } from '../message.js';
import type { OpenMessages } from '../open-messages.js';
import type { Recipient } from '../listeners/recipient.js';
import type { Recipients } from '../listeners/recipients.js';

/** Returns to the broker what this process will not finish: a whole message if nothing of it is done, or else its parts. */
export class HandBack {
  /** The bus lives on, and may get these events again. A flow would take them for new ones, so it finishes those that it can. */
  finishesFlows = false;
  readonly #open: OpenMessages;
  readonly #writer: LaneWriter;
  readonly #recipients: Recipients;
  /** The bus cancels a line from its back, and a lane must get it from its front, so they are collected first. */
  #cutOff: Part[] = [];

  constructor(open: OpenMessages, writer: LaneWriter, recipients: Recipients) {
    this.#open = open;
    this.#writer = writer;
    this.#recipients = recipients;
  }

  /**
   * Stops what has not begun in these messages. Each ends when its running handlers have. It leaves the flush to
   * the next step: a handler may have called it, and then the rest of that event's fan-out is yet to be cut off.
   */
  recall(messages: readonly Message[]): void {
    const begun = messages.filter(({ state }) => state === 'open' || state === 'leaving');
    for (const message of begun) message.state = 'leaving';
    for (const part of newestFirst(begun.flatMap(({ parts }) => parts))) this.withdraw(part);
    for (const message of messages) if (message.state === 'taken') this.#open.release(message);
    for (const parked of this.#writer.parked) {
      if (parked.message.state !== 'leaving') continue;
      this.#writer.parked.delete(parked);
      parked.message.record('unfinished');
      this.#open.settle(parked.message);
    }
  }

  /** Without lanes, a message that one listener has begun is finished by all, or that listener would get it again. */
  withdraw(part: Part): void {
    const { membership, parts } = part.message;
    const { isFlow, isPaused } = part.recipient.fed;
    if (!part.isLive || part.letter === 'storing') return;
    if (this.finishesFlows && isFlow && !isPaused && part.state === 'busy') return;
    if (!membership.lanes && part.state === 'busy' && parts.some(({ handover }) => handover.hasBegun)) return;
    part.handover.withdraw('waiting');
  }

  add(part: Part): void {
    this.#cutOff.push(part);
  }

  flush(): void {
    if (this.#cutOff.length === 0) return;
    // One that is moving to its lane is added again when it has arrived.
    const parts = newestFirst(new Set(this.#cutOff)).filter(
      ({ isMoving, state }) => !isMoving && state === 'cutOff',
    );
    this.#cutOff = [];
    // If a later event of a key goes to a lane, the earlier ones must too, or they would come after it.
    const keys = new Set<string | undefined>();
    const toLanes = new Set<Part>();
    for (const part of parts) {
      const { key } = part.message.event;
      if (!needsCopy(part, keys.has(key))) continue;
      toLanes.add(part);
      if (!part.isHome) keys.add(key);
    }
    for (const part of parts.reverse()) {
      const { message, recipient, failures } = part;
      recipient.move(part, 'left');
      if (message.state === 'lost') continue;
      if (!toLanes.has(part)) {
        if (part.isHome && hasFailed(part)) this.#writer.annotate(part);
        message.record('unfinished');
      } else {
        const heir = this.#heirOf(recipient);
        if (heir) this.#writer.overflow(message, heir, recipient.note({ failures }));
      }
      this.#open.settle(message);
    }
  }

  /** What is left of a short-lived listener that was removed by choice ends with it, unless another has taken its place. */
  #heirOf(recipient: Recipient): Recipient | undefined {
    const successor = this.#recipients
      .namesakesOf(recipient)
      .find((other) => isSameListener(other, recipient));
    return successor ?? (recipient.standing === 'ended' && !recipient.known ? undefined : recipient);
  }
}

const hasFailed = ({ failures, earlierFailures }: Part): boolean => failures > earlierFailures;

/** Whether a part is better stored in its lane than given back with its message. */
function needsCopy(part: Part, isFollowedByCopy: boolean): boolean {
  const { message, recipient } = part;
  // A copy is the only way to keep the count on a broker that cannot change a note, and it costs the event its place.
  if (part.isHome) return hasFailed(part) && !message.incoming.annotate && !recipient.ordered;
  if (message.state !== 'leaving') return true;
  if (!message.membership.lanes) return false;
  return (
    isFollowedByCopy ||
    message.result !== 'nothing' ||
    message.parts.some((other) => other.isLive || hasFailed(other))
  );
}
