import type { Feed, Handover } from '../../bus/feed/types.js';
import { messageOf } from '../../support/message-of.js';
import type { BrokerContext } from '../context.js';
import { fits } from '../known/matching.js';
import { describeEvent, describeListener } from '../reporter.js';
import { decode } from '../wire/codec.js';
import { idOf, type Note } from '../wire/note.js';
import { SET_ASIDE, type KnownListener } from '../wire/record.js';
import type { Deliveries } from './deliveries.js';
import type { LaneWriter } from './lanes/lane-writer.js';
import type { LetterWriter } from './failures/letter-writer.js';
import type { Message, Part } from './message.js';
import type { OpenMessages } from './open-messages.js';
import type { Recipient } from './listeners/recipient.js';
import type { Returning } from './failures/returning.js';
import type { Route, Routes } from './listeners/routes.js';

interface Peers {
  readonly feed: Feed<Part>;
  readonly routes: Routes;
  readonly open: OpenMessages;
  readonly writer: LaneWriter;
  readonly letters: LetterWriter;
  readonly deliveries: Deliveries;
  readonly returning: Returning;
}

/** Whether the broker itself has put the message in the listener's lane. */
export const isCopiedTo = ({ incoming }: Message, known: KnownListener | undefined): boolean =>
  known !== undefined && (incoming.copiedTo?.includes(known.lane) ?? false);

/** Begins a message: each listener that it is for gets it now, or gets it in its lane. */
export class Dispatcher {
  /** `Routes.hash` as it was when the lane of what is set aside had been looked through. */
  searchedAt: string | undefined;
  readonly #context: BrokerContext;
  readonly #peers: Peers;
  readonly #now: () => number;

  constructor(context: BrokerContext, peers: Peers) {
    this.#context = context;
    this.#peers = peers;
    this.#now = (): number => context.scheduler.now();
  }

  /** Decodes the message, once. Returns false if it is no event for this group, and has been dealt with. */
  read(message: Message): boolean {
    if (message.event) return true;
    const { body, headers, key, onlyFor } = message.incoming;
    try {
      if (onlyFor === undefined || onlyFor === message.membership.group) {
        message.event = decode(body, this.#now, headers, key);
        return true;
      }
      message.record('done');
      this.#within(message, () => {});
    } catch (error) {
      this.bury(message, `Not a CloudEvent: ${messageOf(error)}`, 1);
    }
    return false;
  }

  bury(message: Message, error: string, attempts: number): void {
    this.#within(message, () => void this.#peers.letters.buryMessage(message, error, attempts));
  }

  begin(message: Message, route: Route, isAlone: boolean): void {
    const { feed, open, writer, routes } = this.#peers;
    const { event, lane, note, membership } = message;
    const { here, elsewhere, spreads } = route;
    if (here.length + elsewhere.length === 0 && this.#hasNoTaker(message)) return;
    message.state = 'open';
    message.pending++;
    if (route.isOrdered && lane === undefined && event.key !== undefined && membership.claimsKeys)
      open.keepInOrder(message, event.key);

    for (const known of elsewhere) {
      if (isCopiedTo(message, known)) message.record('copied');
      else
        writer.add(message, known, {
          ...progressOf(message, spreads),
          listener: idOf(known),
          namesakes: routes.namesakesHash(known),
        });
    }
    const isShared = lane === undefined || lane === SET_ASIDE;
    const isHome = !isShared && here.length === 1 && elsewhere.length === 0;
    const handovers: Handover<Part>[] = [];
    // If a suspect stayed here while its copy killed the process, it would come back and be copied again, for ever.
    const leaves =
      isAlone && !isHome && here.some((recipient) => this.#wayToLane(message, recipient, spreads));
    for (const recipient of here) {
      const handover = this.#offer(message, recipient, route, { isHome, isAlone, leaves });
      if (handover) handovers.push(handover);
    }
    feed.deliver(event, handovers, isShared && !note.listener);
    open.settle(message);
  }

  /** Without lanes, what waited in this process for a listener goes to it when it comes. */
  unpark(): void {
    const { writer, routes, deliveries, feed, open } = this.#peers;
    for (const parked of writer.parked) {
      const { message, note } = parked;
      const { here } = routes.of({ event: message.event, lane: undefined, note });
      if (here.length === 0) continue;
      writer.parked.delete(parked);
      feed.deliver(
        message.event,
        here.map((recipient) => deliveries.create(message, recipient, false, undefined, false)),
        false,
      );
      open.settle(message);
    }
  }

  #offer(
    message: Message,
    recipient: Recipient,
    { spreads }: Route,
    { isHome, isAlone, leaves }: Record<'isHome' | 'isAlone' | 'leaves', boolean>,
  ): Handover<Part> | undefined {
    const { deliveries, returning, writer } = this.#peers;
    if (isCopiedTo(message, recipient.known)) {
      message.record('copied');
      return undefined;
    }
    const way = leaves ? 'overflow' : !isHome && this.#wayToLane(message, recipient, spreads);
    // What is known of an event that goes to the lane is kept for when it comes from there.
    if (way && !returning.awaits(message, recipient)) {
      writer[way](message, recipient, recipient.note(progressOf(message, spreads)));
      return undefined;
    }
    const trace = returning.has(message.event) ? returning.take(message, recipient) : undefined;
    if (trace?.part) deliveries.rebind(trace.part, message, isHome);
    else if (trace?.isDone) message.record('done');
    else return deliveries.create(message, recipient, isHome, trace, isAlone);
    return undefined;
  }

  /** How the event is to be put in the listener's lane, or false if it is not. */
  #wayToLane(
    message: Message,
    recipient: Recipient,
    spreads: number | undefined,
  ): 'overflow' | 'add' | false {
    const { membership, event } = message;
    if (!membership.lanes || (spreads ?? 0) > 1 || isCopiedTo(message, recipient.known)) return false;
    if (recipient.lane !== 'clear' || recipient.room(membership) <= 0) return 'overflow';
    const isBlocked = membership.claimsKeys && event.key !== undefined && recipient.isBlocked(event.key);
    return (isBlocked || this.#peers.writer.isBehind(recipient, message)) && 'add';
  }

  /** Deals with a message that is owed to someone, but fits no listener. Returns false for one that nobody wants. */
  #hasNoTaker(message: Message): boolean {
    const { routes, writer, open } = this.#peers;
    const { settings, stats, report } = this.#context;
    const { event, lane, note } = message;
    if (lane !== undefined && lane !== SET_ASIDE) {
      if (note.listener)
        this.bury(message, `${note.listener.name}: it no longer listens to this topic`, note.failures ?? 0);
      return note.listener !== undefined;
    }
    if (!note.listener && note.refusedBy === undefined && !fits(settings.topics, event.topic)) return false;
    if (lane === SET_ASIDE && note.refusedBy === routes.hash) {
      this.searchedAt = routes.hash;
      open.release(message);
      return true;
    }
    const whom = note.listener ? `its listener ${describeListener(note.listener)}` : 'a listener for it';
    report.onceAMinute('set-aside', `${describeEvent(event)} is set aside until a process has ${whom}`);
    if (note.refusedBy === undefined) stats.setAside++;
    this.#within(message, () => writer.add(message, undefined, { ...note, refusedBy: routes.hash }));
    return true;
  }

  /** Opens the message for `work`. It ends when all that the work has made pending has. */
  #within(message: Message, work: () => void): void {
    message.state = 'open';
    message.pending++;
    work();
    this.#peers.open.settle(message);
  }
}

/** What a copy of a message keeps of its note. */
const progressOf = (
  { note: { listener, failures, reached, replayed }, mayRepeat }: Message,
  spreads: number | undefined,
): Note => ({
  spreads,
  failures,
  replayed,
  repeated: mayRepeat || undefined,
  reached: listener ? reached : 'nothing',
});
