import type { FedListener } from '../../bus/feed/types.js';
import type { GroupState, IncomingMessage } from '../adapter.js';
import type { BrokerContext } from '../context.js';
import { keeperIn, keeperInProcess } from '../known/record-keeper.js';
import type { Roster } from '../wire/record.js';
import type { Changes } from './changes.js';
import { LaneReaders } from './lanes/lane-readers.js';
import type { Membership } from './membership.js';
import type { Message } from './message.js';
import { wire, type Wiring } from './wiring.js';

/** What belongs to the present connection. */
interface Joined {
  readonly membership: Membership;
  readonly readers: LaneReaders;
  /** `joining` lasts until the group knows this process's listeners. Once `stopped`, it takes no more messages. */
  state: 'joining' | 'taking' | 'stopped';
  isReceiving: boolean;
}

/** Everything between a group's messages and a bus. `step` drives it. */
export class Receiver {
  readonly #context: BrokerContext;
  readonly #changes: Changes;
  readonly #wiring: Wiring;
  readonly #inProcess = keeperInProcess();
  #joined: Joined | undefined;
  /** From `stop` until the next `join`, with or without a connection. */
  #isStopped = false;
  #roster: Roster | undefined;
  /** What the lanes to read were chosen by. It is unset when the listeners change. */
  #chosenBy: { searchedAt: string | undefined } | undefined;

  constructor(context: BrokerContext, bus: object, changes: Changes) {
    this.#context = context;
    this.#changes = changes;
    this.#wiring = wire(context, bus, changes, {
      joined: (fed) => this.#listenerJoined(fed),
      left: (fed, byChoice) => this.#listenerLeft(fed, byChoice),
      membership: () => this.#joined?.membership,
      isStopped: () => this.#isStopped,
      rosterChanged: () => this.#rosterChanged(),
      overflowStored: (recipient) => this.#joined?.readers.wake(recipient),
    });
    for (const fed of this.#wiring.feed.listeners) this.#listenerJoined(fed);
  }

  /** Takes news of the group's record and members. */
  see(state: GroupState): void {
    this.#wiring.known.see(state);
  }

  get isListening(): boolean {
    const { pacer } = this.#wiring;
    return pacer.isListening;
  }

  /** Whether a handler, a window or a retry of this process has a message. */
  get isWorking(): boolean {
    const { open, isolation } = this.#wiring;
    return isolation.isActive || open.toArray().some(({ parts }) => parts.some(({ isLive }) => isLive));
  }

  /** Whether the broker has been told all that there is to tell. */
  get isEmpty(): boolean {
    const { open, isolation, known } = this.#wiring;
    const isQuiet = open.size === 0 && !isolation.isActive;
    return isQuiet && known.isSettled && (this.#joined?.readers.isIdle ?? true);
  }

  /** Resolves when the group knows this process's listeners. Messages are taken from then on. */
  async join(membership: Membership): Promise<void> {
    const { recipients, suspects, retries, returning, isolation, known } = this.#wiring;
    const { session, consumer, lanes, member } = membership;
    const readers = new LaneReaders(this.#context, membership, this.#changes, (messages, lane) =>
      this.#accept(messages, membership, lane),
    );
    const joined: Joined = (this.#joined = { membership, readers, state: 'joining', isReceiving: false });
    this.#isStopped = false;
    recipients.join();
    suspects.use(session, consumer.suspects);
    if (!isolation.isActive) void suspects.acquit();
    await known.join(session, lanes ? keeperIn(lanes, member!) : this.#inProcess);
    if (joined.state !== 'joining') return;
    joined.state = 'taking';
    this.#chosenBy = undefined;
    retries.obey(known.roster.commands, known.roster.serial);
    returning.keepWaiting();
    this.#changes.announce();
  }

  /** Does whatever can be done now. It is called after every change, and never from within the bus. */
  step(): void {
    const { recipients, open, writer, letters, handBack, returning, isolation, pacer } = this.#wiring;
    const { prefetch } = this.#context.settings;
    const joined = this.#joined;
    // No lost message will come back now, so what has come to wait for one is given up.
    if (this.#isStopped) returning.withdraw();
    handBack.flush();
    recipients.lookForPauses();
    isolation.poll();
    if (joined?.state === 'taking') this.#chooseLanes(joined);
    pacer.pump();
    if (joined?.state !== 'taking') return;
    if (open.finished >= prefetch) {
      for (const { parts } of open.blockers()) for (const part of parts) writer.hold(part);
    }
    this.#chooseLanes(joined);
    // A broker that does not answer must not let messages pile up here.
    const limit = 2 * prefetch - open.settling - letters.size;
    // Copies from the group's queue may wait for room in a full lane, which only reading that lane makes.
    if (pacer.wantsFromLanes) joined.readers.poll(limit - writer.fromLanes);
    if (!joined.isReceiving && pacer.wantsFromQueue)
      this.#receive(joined, Math.min(limit - writer.size, pacer.room(joined.membership)));
  }

  /** Gives back the chosen messages, as far as their handlers have not begun. */
  recall(isChosen: (message: Message) => boolean): void {
    const { open, handBack } = this.#wiring;
    handBack.recall(open.toArray().filter(isChosen));
    this.#changes.announce();
  }

  /** Takes no more on this connection, and gives back what has not begun. See `HandBack.finishesFlows`. */
  stop(finishesFlows = false): void {
    const { recipients, handBack, returning } = this.#wiring;
    const joined = this.#joined;
    if (joined && joined.state !== 'stopped') {
      const { session, consumer } = joined.membership;
      joined.state = 'stopped';
      joined.readers.stop();
      session.tell(() => consumer.stop?.());
    }
    this.#isStopped = true;
    recipients.leave();
    returning.withdraw();
    handBack.finishesFlows = finishesFlows;
    this.recall(() => true);
  }

  /** The connection has ended. */
  lose(): void {
    const { recipients, open, writer, returning, known } = this.#wiring;
    if (!this.#joined) return;
    this.#joined = undefined;
    known.leave();
    writer.lose();
    recipients.leave();
    for (const recipient of recipients.values()) {
      recipient.lane = 'clear';
      recipient.overflow.stored = recipient.overflow.sent;
    }
    returning.lose(open.lose());
    this.#changes.announce();
  }

  close(): void {
    const { feed, retries, returning } = this.#wiring;
    this.lose();
    returning.withdraw();
    retries.close();
    feed.close();
  }

  #receive(joined: Joined, max: number): void {
    const { writer } = this.#wiring;
    if (max <= 0) return;
    const { membership } = joined;
    const { session, consumer } = membership;
    joined.isReceiving = true;
    writer.forgetConfirmedLines();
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
    const { open, pacer } = this.#wiring;
    this.#context.stats.received += messages.length;
    for (const incoming of messages) pacer.add(open.add(incoming, membership, lane));
  }

  #chooseLanes({ readers }: Joined): void {
    const { recipients, routes, dispatcher, known } = this.#wiring;
    const { searchedAt } = dispatcher;
    if (this.#chosenBy && this.#chosenBy.searchedAt === searchedAt) return;
    this.#chosenBy = { searchedAt };
    readers.choose(known.roster, recipients, searchedAt !== routes.hash);
    dispatcher.unpark();
  }

  #rosterChanged(): void {
    const { routes, retries, known } = this.#wiring;
    const { roster } = known;
    routes.rosterChanged(roster !== this.#roster);
    this.#chosenBy = undefined;
    if (roster !== this.#roster && this.#joined?.state === 'taking')
      retries.obey(roster.commands, roster.serial);
    this.#roster = roster;
    this.#changes.announce();
  }

  #listenerJoined(fed: FedListener): void {
    const { recipients, routes, known } = this.#wiring;
    const recipient = recipients.add(fed);
    // It replaces one that has just been unsubscribed, whose lane must not end in between.
    if (known.reinstate(recipient)) recipients.establish(recipient);
    routes.listenerChanged(recipient);
    this.#chosenBy = undefined;
    this.#changes.announce();
  }

  #listenerLeft(fed: FedListener, wasRemoved: boolean): void {
    const { recipients, routes, known } = this.#wiring;
    // To unsubscribe during a shutdown is only tidying up.
    const isStopped = this.#isStopped;
    const byChoice = wasRemoved && !isStopped;
    const recipient = recipients.of(fed);
    const wasAnnounced = recipient.standing === 'announced';
    recipient.standing = byChoice ? 'ended' : 'absent';
    recipients.remove(recipient);
    if (byChoice && (wasAnnounced || recipient.known)) known.retire(recipient);
    else if (wasAnnounced && !isStopped) known.update();
    routes.listenerChanged(recipient);
    this.#chosenBy = undefined;
    this.#changes.announce();
  }
}
