import type { Feed } from '../../../bus/feed/types.js';
import { Router } from '../../../bus/routing/router.js';
import type { BrokerContext } from '../../context.js';
import type { KnownListeners } from '../../known/known-listeners.js';
import {
  answersTo,
  entryOf,
  fits,
  hashOfNamesakes,
  hashOfOwnNamesakes,
  isSameList,
} from '../../known/matching.js';
import { describeListener } from '../../reporter.js';
import { hashOf } from '../../wire/hash.js';
import { areNamesakes, isSameListener, type ListenerId } from '../../wire/note.js';
import { isOpen, SET_ASIDE, type KnownListener } from '../../wire/record.js';
import type { Message } from '../message.js';
import type { Recipient } from './recipient.js';
import type { Recipients } from './recipients.js';

/** Who a message is for. */
export interface Route {
  /** Listeners of this process, in fan-out order. */
  readonly here: readonly Recipient[];
  /** Known listeners that this process cannot run it for. */
  readonly elsewhere: readonly KnownListener[];
  /** Some of them are `queued`. */
  readonly isOrdered: boolean;
  /** Set if it goes to all of its listener's namesakes: how often that has happened to it, this time included. */
  readonly spreads: number | undefined;
}

/**
 * During a deploy, each version spreads the copies that the other has made, so they would multiply without end.
 * From its second spread on, a message makes no copy for want of room. From this one on, it makes none at all.
 */
const LAST_SPREAD = 3;

const MAX_CACHED_TOPICS = 1024;

const routeOf = (
  here: readonly Recipient[],
  elsewhere: readonly KnownListener[],
  spreads?: number,
): Route => ({
  here,
  elsewhere,
  spreads,
  isOrdered: here.some(({ ordered }) => ordered) || elsewhere.some(({ ordered }) => ordered),
});

/** Works out who each message is for, from the group's list and this process's listeners. */
export class Routes {
  readonly #context: BrokerContext;
  readonly #known: KnownListeners;
  readonly #recipients: Recipients;
  readonly #feed: Pick<Feed<unknown>, 'match'>;
  readonly #byTopic = new Map<string, Route>();
  #open: { router: Router<KnownListener>; hash: string } | undefined;

  constructor(
    context: BrokerContext,
    known: KnownListeners,
    recipients: Recipients,
    feed: Pick<Feed<unknown>, 'match'>,
  ) {
    this.#context = context;
    this.#known = known;
    this.#recipients = recipients;
    this.#feed = feed;
  }

  /** Changes when an event that found no listener might find one. */
  get hash(): string {
    return this.#index().hash;
  }

  /** Whether a listener of this process reads the lane. */
  isRead(lane: string): boolean {
    return this.#known.roster.listeners.some(
      (known) => known.lane === lane && this.#recipients.readerOf(known),
    );
  }

  /** The group's list is another, or who takes events may have changed. */
  rosterChanged(isAnother: boolean): void {
    this.#open = undefined;
    this.#byTopic.clear();
    if (!isAnother) return;
    for (const recipient of this.#recipients.values())
      recipient.known = entryOf(this.#known.roster.listeners, recipient);
  }

  /** A listener has joined or left this process. */
  listenerChanged(recipient: Recipient): void {
    this.#byTopic.clear();
    recipient.known = entryOf(this.#known.roster.listeners, recipient);
    if (recipient.known) this.#open = undefined;
    // One that is merely absent is still in the list, as all are while the process shuts down.
    if (recipient.standing === 'absent') return;
    const namesakes = this.#recipients.namesakesOf(recipient);
    let hash: string | undefined;
    const hashOnce = (): string => (hash ??= hashOfOwnNamesakes(namesakes));
    for (const namesake of namesakes) namesake.namesakes = hashOnce;
  }

  /** The list of namesakes by which this process judges that it does not have a known listener. */
  namesakesHash(known: KnownListener): string {
    const own = this.#recipients.namesakesOf(known)[0];
    if (own) return own.namesakes();
    const { listeners } = this.#known.roster;
    return hashOfNamesakes(
      listeners.filter(
        (other) => areNamesakes(other, known) && isOpen(other) && entryOf(listeners, other) === other,
      ),
    );
  }

  of({ event: { topic }, lane, note }: Pick<Message, 'event' | 'lane' | 'note'>): Route {
    const everyone = this.#byTopic.get(topic) ?? this.#resolve(topic);
    const isShared = lane === undefined || lane === SET_ASIDE;
    if (isShared && !note.listener) return everyone;
    const { listeners } = this.#known.roster;
    const owner = (isShared ? undefined : listeners.find((known) => known.lane === lane)) ?? note.listener;
    // The listener was forgotten while its lane's message was on its way.
    if (!owner) return routeOf([], []);

    const addressee = entryOf(listeners, owner) ?? owner;
    const spreads = this.#haveNamesakesChanged(addressee, note.namesakes)
      ? (note.spreads ?? 0) + 1
      : undefined;
    const isAddressee = spreads
      ? (other: ListenerId): boolean => areNamesakes(other, addressee) || answersTo(other, addressee)
      : (other: ListenerId): boolean => answersTo(other, addressee);
    const here = everyone.here.filter(isAddressee);
    if (spreads && spreads >= LAST_SPREAD && here.length > 0) return routeOf(here, [], spreads);
    const elsewhere = everyone.elsewhere.filter((known) => isAddressee(known) && known.lane !== lane);
    if (here.length + elsewhere.length > 0 || !note.listener) return routeOf(here, elsewhere, spreads);
    // A lane that has ended takes no new events, but it takes back those that are its listener's.
    const ended = listeners.filter(
      (known) => known.lane !== lane && answersTo(known, addressee) && fits(known.patterns, topic),
    );
    return routeOf([], ended.slice(0, 1));
  }

  /** Whether the index in a note may now stand for another listener. */
  #haveNamesakesChanged(addressee: ListenerId, written: string | undefined): boolean {
    const namesakes = this.#recipients.namesakesOf(addressee);
    const [first] = namesakes;
    if (!first) return false;
    const isMissing = !namesakes.some((recipient) => isSameListener(recipient, addressee));
    const known = entryOf(this.#known.roster.listeners, addressee);
    const hasEnded = isMissing && !(known && isOpen(known));
    if (!hasEnded && (written === undefined || isSameList(written, first.namesakes()))) return false;
    if (namesakes.length > 1 || isMissing) {
      this.#context.report.onceAMinute(
        'namesakes',
        `Several listeners are called ${describeListener(first)}, and their list has changed, so what was left ` +
          'for one of them goes to all of them. Give each a name of its own',
      );
    }
    return true;
  }

  #resolve(topic: string): Route {
    const here = this.#feed.match(topic).map((fed) => this.#recipients.of(fed));
    const elsewhere: KnownListener[] = [];
    for (const known of this.#index().router.match(topic)) {
      const isSame = (other: ListenerId): boolean => answersTo(other, known);
      if (!here.some(isSame) && !elsewhere.some(isSame)) elsewhere.push(known);
    }
    const route = routeOf(here, elsewhere);
    if (this.#byTopic.size >= MAX_CACHED_TOPICS) this.#byTopic.clear();
    if (topic.length <= 256) this.#byTopic.set(topic, route);
    return route;
  }

  #index(): { router: Router<KnownListener>; hash: string } {
    if (this.#open) return this.#open;
    const { listeners, setAside } = this.#known.roster;
    const open = listeners.filter((known) => this.#known.takesEvents(known));
    const router = new Router<KnownListener>();
    for (const known of open) router.add(known.patterns, 0, known);
    return (this.#open = {
      router,
      hash: hashOf([setAside, open.map(({ name, lane, patterns }) => [name, lane, patterns])]),
    });
  }
}
