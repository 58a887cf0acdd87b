import { openFeed } from '../../bus/feed/feed.js';
import type { FedListener, Feed } from '../../bus/feed/types.js';
import { internalsOf } from '../../bus/internals.js';
import type { IncomingMessage } from '../adapter.js';
import type { BrokerContext } from '../context.js';
import { KnownListeners } from '../known/known-listeners.js';
import { keeperIn, keeperInProcess } from '../known/record-keeper.js';
import type { Roster } from '../wire/record.js';
import type { Changes } from './changes.js';
import { Deliveries } from './deliveries.js';
import { Dispatcher } from './dispatcher.js';
import { HandBack } from './hand-back.js';
import { Isolation } from './isolation.js';
import { LaneReaders, readerOf } from './lane-readers.js';
import { LaneWriter } from './lane-writer.js';
import { LetterWriter } from './letter-writer.js';
import type { Membership } from './membership.js';
import type { Message, Part } from './message.js';
import { OpenMessages } from './open-messages.js';
import { Pacer } from './pacer.js';
import { Recipients } from './recipients.js';
import { Retries } from './retries.js';
import { Returning } from './returning.js';
import { Routes } from './routes.js';
import { Suspects } from './suspects.js';

/** What belongs to the present connection. */
interface Joined {
  readonly membership: Membership;
  readonly readers: LaneReaders;
  /** `joining` lasts until the group knows this process's listeners. Once `stopped`, it takes no more messages. */
  state: 'joining' | 'taking' | 'stopped';
  isReceiving: boolean;
}

/** Everything between a group's messages and a bus. It wires the parts together, and `step` drives them. */
export class Receiver {
  readonly known: KnownListeners;
  readonly #context: BrokerContext;
  readonly #changes: Changes;
  readonly #feed: Feed<Part>;
  readonly #recipients: Recipients;
  readonly #routes: Routes;
  readonly #open: OpenMessages;
  readonly #writer: LaneWriter;
  readonly #letters: LetterWriter;
  readonly #handBack: HandBack;
  readonly #retries: Retries;
  readonly #returning: Returning;
  readonly #suspects: Suspects;
  readonly #isolation: Isolation;
  readonly #dispatcher: Dispatcher;
  readonly #pacer: Pacer;
  readonly #inProcess = keeperInProcess();
  #joined: Joined | undefined;
  #roster: Roster | undefined;
  /** What the lanes to read were chosen by. It is unset when the listeners change. */
  #chosenBy: { searchedAt: string | undefined } | undefined;

  constructor(context: BrokerContext, bus: object, changes: Changes) {
    this.#context = context;
    this.#changes = changes;
    const feed = (this.#feed = openFeed<Part>(bus, {
      joined: (fed) => this.#listenerJoined(fed),
      left: (fed, byChoice) => this.#listenerLeft(fed, byChoice),
      changed: () => changes.announce(),
      mayRun: ({ tag }) => tag.state !== 'adrift' && isolation.admits(tag),
      moved: ({ tag }) => deliveries.moved(tag),
      ended: ({ tag }, ended) => deliveries.ended(tag, ended),
      failed(failure) {
        retries.failed(failure);
        for (const { tag } of failure.handovers) deliveries.moved(tag);
        return true;
      },
    }));
    const recipients = (this.#recipients = new Recipients(context, () => known.update()));
    const known: KnownListeners = (this.known = new KnownListeners(context, {
      copies: () => recipients.copies(),
      changed: () => this.#rosterChanged(),
    }));
    const routes = (this.#routes = new Routes(context, known, recipients, (topic) => feed.match(topic)));
    const suspects = (this.#suspects = new Suspects(context));
    const open = (this.#open = new OpenMessages(context, changes, (message) =>
      suspects.acknowledged(message),
    ));
    const writer = (this.#writer = new LaneWriter(context, {
      open,
      known,
      recipients,
      changes,
      onCutOff: (part) => handBack.add(part),
    }));
    const letters = (this.#letters = new LetterWriter(
      context,
      open,
      changes,
      () => this.#joined?.membership,
    ));
    const handBack: HandBack = (this.#handBack = new HandBack(open, writer, recipients));
    const retries = (this.#retries = new Retries(context, { writer, letters, recipients }));
    const returning = (this.#returning = new Returning(context, internalsOf(bus).semaphore, (part) =>
      deliveries.resume(part),
    ));
    const isolation: Isolation = (this.#isolation = new Isolation(context, {
      suspects,
      open,
      letters,
      changes,
    }));
    const deliveries: Deliveries = new Deliveries({
      feed,
      open,
      returning,
      handBack,
      retries,
      letters,
      changes,
    });
    const dispatcher = (this.#dispatcher = new Dispatcher(context, {
      ...{ feed, routes, open, writer, letters, deliveries, returning },
      onOverflowStored: (recipient) => this.#joined?.readers.wake(recipient),
    }));
    this.#pacer = new Pacer(context, {
      ...{ feed, recipients, routes, open, dispatcher, isolation, returning, changes },
      isRead: (lane) =>
        known.roster.listeners.some((entry) => entry.lane === lane && readerOf(entry, recipients)),
    });
    for (const fed of feed.listeners) this.#listenerJoined(fed);
  }

  get isListening(): boolean {
    return this.#pacer.isListening;
  }

  /** Whether a handler, a window or a retry of this process has a message. */
  get isWorking(): boolean {
    return (
      this.#isolation.isActive || this.#open.toArray().some(({ parts }) => parts.some(({ isLive }) => isLive))
    );
  }

  /** Whether the broker has been told all that there is to tell. */
  get isEmpty(): boolean {
    const isQuiet = this.#open.size === 0 && !this.#isolation.isActive;
    return isQuiet && this.known.isSettled && (this.#joined?.readers.isIdle ?? true);
  }

  /** Resolves when the group knows this process's listeners. Messages are taken from then on. */
  async join(membership: Membership): Promise<void> {
    const { session, consumer, lanes, member } = membership;
    const readers = new LaneReaders(this.#context, membership, this.#changes, (messages, lane) =>
      this.#accept(messages, membership, lane),
    );
    const joined: Joined = (this.#joined = { membership, readers, state: 'joining', isReceiving: false });
    this.#recipients.join();
    this.#suspects.use(session, consumer.suspects);
    if (!this.#isolation.isActive) void this.#suspects.acquit();
    await this.known.join(session, lanes ? keeperIn(lanes, member!) : this.#inProcess);
    if (joined.state !== 'joining') return;
    joined.state = 'taking';
    this.#chosenBy = undefined;
    this.#retries.obey(this.known.roster.commands, this.known.roster.serial);
    this.#returning.keepWaiting();
    this.#changes.announce();
  }

  /** Does whatever can be done now. It is called after every change, and never from within the bus. */
  step(): void {
    const { prefetch } = this.#context.settings;
    const joined = this.#joined;
    this.#handBack.flush();
    this.#recipients.lookForPauses();
    this.#isolation.poll();
    if (joined?.state === 'taking') this.#chooseLanes(joined);
    this.#pacer.pump();
    if (joined?.state !== 'taking') return;
    if (this.#open.finished >= prefetch) {
      for (const { parts } of this.#open.blockers()) for (const part of parts) this.#writer.hold(part);
    }
    this.#chooseLanes(joined);
    // A broker that does not answer must not let messages pile up here.
    const limit = 2 * prefetch - this.#open.settling - this.#writer.size - this.#letters.size;
    if (this.#pacer.wantsFromLanes) joined.readers.poll(limit);
    if (!joined.isReceiving && this.#pacer.wantsFromQueue)
      this.#receive(joined, Math.min(limit, this.#pacer.room(joined.membership)));
  }

  /** Gives back the chosen messages, as far as their handlers have not begun. */
  recall(isChosen: (message: Message) => boolean): void {
    this.#handBack.recall(this.#open.toArray().filter(isChosen));
    this.#changes.announce();
  }

  /** Takes no more on this connection, and gives back what has not begun. See `HandBack.finishesFlows`. */
  stop(finishesFlows = false): void {
    const joined = this.#joined;
    if (joined && joined.state !== 'stopped') {
      const { session, consumer } = joined.membership;
      joined.state = 'stopped';
      joined.readers.stop();
      session.tell(() => consumer.stop?.());
    }
    this.#recipients.leave();
    this.#returning.withdraw();
    this.#handBack.finishesFlows = finishesFlows;
    this.recall(() => true);
  }

  /** The connection has ended. */
  lose(): void {
    if (!this.#joined) return;
    this.#joined = undefined;
    this.known.leave();
    this.#writer.lose();
    this.#recipients.leave();
    for (const recipient of this.#recipients.values()) {
      recipient.lane = 'clear';
      recipient.overflow.stored = recipient.overflow.sent;
    }
    this.#returning.lose(this.#open.lose());
    this.#changes.announce();
  }

  close(): void {
    this.lose();
    this.#returning.withdraw();
    this.#retries.close();
    this.#feed.close();
  }

  #receive(joined: Joined, max: number): void {
    if (max <= 0) return;
    const { membership } = joined;
    const { session, consumer } = membership;
    joined.isReceiving = true;
    this.#writer.forgetConfirmedLines();
    session
      .call(() => consumer.receive(max))
      .then(
        (messages) => {
          joined.isReceiving = false;
          if (joined.state === 'taking' && !session.error) this.#accept(messages, membership, undefined);
          this.#changes.announce();
        },
        (error: unknown) => session.end(error),
      );
  }

  #accept(messages: IncomingMessage[], membership: Membership, lane: string | undefined): void {
    this.#context.stats.received += messages.length;
    for (const incoming of messages) this.#pacer.add(this.#open.add(incoming, membership, lane));
  }

  #chooseLanes({ readers }: Joined): void {
    const { searchedAt } = this.#dispatcher;
    if (this.#chosenBy && this.#chosenBy.searchedAt === searchedAt) return;
    this.#chosenBy = { searchedAt };
    readers.choose(this.known.roster, this.#recipients, searchedAt !== this.#routes.hash);
    this.#dispatcher.unpark();
  }

  #rosterChanged(): void {
    const { roster } = this.known;
    this.#routes.rosterChanged();
    this.#chosenBy = undefined;
    if (roster !== this.#roster && this.#joined?.state === 'taking')
      this.#retries.obey(roster.commands, roster.serial);
    this.#roster = roster;
    this.#changes.announce();
  }

  #listenerJoined(fed: FedListener): void {
    this.#recipients.add(fed);
    this.#routes.listenerChanged(this.#recipients.of(fed));
    this.#chosenBy = undefined;
    this.#changes.announce();
  }

  #listenerLeft(fed: FedListener, byChoice: boolean): void {
    const recipient = this.#recipients.of(fed);
    const wasAnnounced = recipient.standing === 'announced';
    recipient.standing = byChoice ? 'ended' : 'absent';
    this.#recipients.remove(recipient);
    if (byChoice && (wasAnnounced || recipient.known)) this.known.retire(recipient);
    else if (wasAnnounced && this.#joined?.state !== 'stopped') this.known.update();
    this.#routes.listenerChanged(recipient);
    this.#chosenBy = undefined;
    this.#changes.announce();
  }
}
