import type { IncomingMessage, LaneReader } from '../../adapter.js';
import type { BrokerContext } from '../../context.js';
import { SET_ASIDE, type Roster } from '../../wire/record.js';
import type { Changes } from '../changes.js';
import type { Membership } from '../membership.js';
import type { Recipient } from '../listeners/recipient.js';
import type { Recipients } from '../listeners/recipients.js';

const NO_LINES: ReadonlySet<string> = new Set();

interface Reading {
  readonly lane: string;
  /** Whose room decides how much is taken. The lane of what is set aside has nobody. */
  recipient: Recipient | undefined;
  readonly reader: LaneReader;
  isWanted: boolean;
  /** It may have something to take. */
  isReady: boolean;
  isTaking: boolean;
  /** The lines that the latest `take` passed over. */
  passedOver: ReadonlySet<string>;
}

/** Reads the lanes of this process's listeners on one connection, each as fast as its listener has room. */
export class LaneReaders {
  readonly #context: BrokerContext;
  readonly #membership: Membership;
  readonly #changes: Changes;
  readonly #accept: (messages: IncomingMessage[], lane: string) => void;
  readonly #readings = new Map<string, Reading>();
  #wanted = new Map<string, Recipient | undefined>();

  constructor(
    context: BrokerContext,
    membership: Membership,
    changes: Changes,
    accept: (messages: IncomingMessage[], lane: string) => void,
  ) {
    this.#context = context;
    this.#membership = membership;
    this.#changes = changes;
    this.#accept = accept;
  }

  get isIdle(): boolean {
    return this.#readings.size === 0;
  }

  /** Decides which lanes to read. */
  choose(roster: Roster, recipients: Recipients, readsSetAside: boolean): void {
    if (!this.#membership.lanes) return;
    const wanted = new Map<string, Recipient | undefined>();
    for (const known of roster.listeners) {
      const recipient = known.used && recipients.readerOf(known);
      if (recipient) wanted.set(known.lane, recipient);
    }
    if (roster.setAside > 0 && readsSetAside) wanted.set(SET_ASIDE, undefined);
    this.#want(wanted);
  }

  stop(): void {
    this.#want(new Map());
  }

  /** This process has just added to the listener's lane. */
  wake(recipient: Recipient): void {
    const reading = recipient.known && this.#readings.get(recipient.known.lane);
    if (reading) reading.isReady = true;
  }

  /** Takes from each lane that may have something, if there is room for it. */
  poll(limit: number): void {
    for (const reading of this.#readings.values()) {
      const { recipient, passedOver } = reading;
      if (reading.isTaking) continue;
      for (const key of passedOver) if ((reading.isReady ||= !recipient!.isBlocked(key))) break;
      const room = reading.isReady
        ? (recipient?.roomForLane(this.#membership) ?? this.#context.settings.prefetch)
        : 0;
      if (room > 0 && limit > 0) this.#take(reading, Math.min(room, limit));
    }
  }

  #want(wanted: Map<string, Recipient | undefined>): void {
    this.#wanted = wanted;
    for (const reading of this.#readings.values()) {
      if (!wanted.has(reading.lane)) this.#close(reading);
      else this.#assign(reading, wanted.get(reading.lane));
    }
    for (const [lane, recipient] of wanted) if (!this.#readings.has(lane)) this.#open(lane, recipient);
  }

  #open(lane: string, recipient: Recipient | undefined): void {
    const reading: Reading = {
      lane,
      recipient: undefined,
      reader: undefined!,
      isWanted: true,
      isReady: true,
      isTaking: false,
      passedOver: NO_LINES,
    };
    const ready = (): void => {
      reading.isReady = true;
      this.#changes.announce();
    };
    this.#readings.set(lane, Object.assign(reading, { reader: this.#membership.member!.open(lane, ready) }));
    this.#assign(reading, recipient);
  }

  /** Until the lane has been seen empty, it may hold events that are older than those in the group's queue. */
  #assign(reading: Reading, recipient: Recipient | undefined): void {
    if (reading.recipient === recipient) return;
    Object.assign(reading, { recipient, isReady: true, passedOver: NO_LINES });
    if (recipient?.known?.lane === reading.lane && recipient.lane === 'clear') recipient.lane = 'closing';
  }

  #close(reading: Reading): void {
    const { recipient, lane } = reading;
    if (reading.isWanted && recipient?.known?.lane === lane) recipient.lane = 'clear';
    reading.isWanted = false;
    if (reading.isTaking) return;
    this.#readings.delete(lane);
    this.#membership.session.tell(() => reading.reader.close());
  }

  #take(reading: Reading, max: number): void {
    const { session, claimsKeys } = this.#membership;
    const { recipient, lane } = reading;
    const passedOver = (claimsKeys && recipient?.blockedKeys()) || NO_LINES;
    const stored = recipient?.overflow.stored;
    Object.assign(reading, { isTaking: true, isReady: false, passedOver });
    const taken = (messages: IncomingMessage[]): void => {
      if (session.error) return;
      reading.isTaking = false;
      reading.isReady ||= messages.length >= max;
      if (!reading.isWanted) {
        for (const message of messages) session.tell(() => message.release?.());
        this.#close(reading);
        this.#want(this.#wanted);
      } else {
        if (recipient?.known?.lane === lane && recipient.lane !== 'clear') {
          const hasAll = stored === recipient.overflow.sent;
          recipient.lane = messages.length >= max ? 'behind' : hasAll ? 'clear' : 'closing';
        }
        this.#accept(messages, lane);
      }
      this.#changes.announce();
    };
    session
      .call(() => reading.reader.take(max, passedOver))
      .then(taken, (error: unknown) => session.end(error));
  }
}
