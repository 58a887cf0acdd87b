import type { ConsumeMessage } from 'amqplib';
import type { IncomingMessage } from '../../../broker/adapter.js';
import { Bell } from '../amqp/bell.js';
import { readMessage, returnsOf, type Content } from '../amqp/message.js';
import { classify, watch } from '../amqp/socket.js';
import type { Group } from '../group/group.js';
import type { Taken } from '../group/inbox.js';
import type { StateLog } from '../group/state-log.js';
import type { Source } from '../topology.js';
import { Deliveries } from './deliveries.js';
import { Holds } from './holds.js';
import { Intake, type Mode } from './intake.js';

/**
 * A `delivery-limit` policy outranks our argument, cannot be seen from here, and drops a message that has
 * come back more often. So one that has come back this often is stored afresh, with a count that starts anew.
 */
const MAX_RETURNS = 2;

/** How often a reader looks for a source that has become free, for orphans, and for long holds. */
const TICK_MS = 1000;

/** How long it waits for its source to open, or for a `take`. */
const PATIENCE_MS = 2000;

export interface ReaderOptions {
  readonly source: Source;
  readonly prefetch: number;
  readonly mode: Mode;
  /** Called when `take` may find more. */
  readonly ready: () => void;
  /** It does not begin while this is false. */
  readonly mayBegin?: () => boolean;
  /** Called at each tick while it has messages that nobody has asked for in a while, and none is handed out. */
  readonly hoarding?: () => void;
}

export type Fetched = IncomingMessage & Content;

/** A message that the broker has delivered, and that is neither acknowledged nor given back. */
interface Entry {
  /** With every return counted, and with a place. */
  content: Content & { readonly returns: number; readonly place: string };
  /** The original's, or that of its latest copy. */
  delivery: ConsumeMessage;
  isInHold: boolean;
  deliveredAt: number;
  renewal?: Promise<void> | undefined;
}

/**
 * Reads one source, on a channel of its own. The broker pushes messages, and they wait here to be taken.
 * Each is stored afresh every `maxHoldMs`, because the broker closes a channel that has one for too long.
 */
export class Reader {
  /** Resolves when its channel is closed, which is once it is closed and all that it handed out has ended. */
  readonly ended: Promise<void>;

  readonly #group: Group;
  readonly #log: StateLog;
  readonly #options: ReaderOptions;
  readonly #maxHoldMs: number;
  readonly #entries = new Set<Entry>();
  /** Those that are not handed out. */
  #buffer: Entry[] = [];
  #isSorted = true;
  #isVacating = false;
  /** Rings when its state changes, or its loop has something to do. */
  readonly #bell = new Bell();
  readonly #opened: Promise<void>;
  #deliveries!: Deliveries;
  #intake!: Intake;
  #holds!: Holds;
  /** `closing`: its consumer may still be sent messages. `closed`: it waits for those that it handed out. */
  #state: 'waiting' | 'reading' | 'closing' | 'closed' | 'ended' = 'waiting';
  /** The calls of `hold` that are under way. */
  #holding = 0;
  #idleSince = performance.now();
  /** The copies of messages that have come back too often. Nothing is handed out meanwhile. */
  #urgentCopies: Promise<unknown> | undefined;

  constructor(group: Group, log: StateLog, maxHoldMs: number, options: ReaderOptions) {
    this.#group = group;
    this.#log = log;
    this.#options = options;
    this.#maxHoldMs = maxHoldMs;
    this.#opened = this.#open();
    this.ended = this.#run().catch(this.#fail);
  }

  get taken(): Taken {
    const waiting = this.#buffer.length;
    const shares = this.#options.mode === 'shared' && this.#state !== 'closed';
    return { waiting, unacknowledged: this.#entries.size - waiting, shares };
  }

  /** Has it look again whether it may begin, and for orphans. */
  wake(): void {
    this.#bell.ring();
  }

  /** Hands out what has arrived. If that is too little because all its credit is used, it asks for more. */
  take(max: number): Fetched[] {
    this.#idleSince = performance.now();
    if (this.#state !== 'reading' || this.#urgentCopies) return [];
    if (!this.#isSorted) this.#buffer.sort((a, b) => (a.content.place < b.content.place ? -1 : 1));
    this.#isSorted = true;
    const entries = this.#buffer.splice(0, max);
    const { prefetch, mode } = this.#options;
    if (entries.length < max) this.#intake.grant(mode === 'inOrder' ? Math.max(prefetch, max) : prefetch);
    return entries.map((entry) => this.#handOut(entry));
  }

  /** Resolves when `take` would give that many, or all that the source has for now. */
  async fill(count: number): Promise<void> {
    const { source, prefetch } = this.#options;
    if (!(source in this.#log.state.sources)) return;
    await this.#bell.until(() => this.#state !== 'waiting', PATIENCE_MS);
    const isEnough = (): boolean => this.#state !== 'reading' || this.#buffer.length >= count;
    if (!isEnough()) await this.#intake.fetch(isEnough, prefetch).catch(this.#fail);
    while (this.#urgentCopies) await this.#urgentCopies;
  }

  /** Stores a message of the source that is out with this reader from the start. */
  async hold(message: Content): Promise<Fetched> {
    const content = { ...message, returns: 0, place: this.#group.nextPlace(this.#log) };
    let entry: Entry | undefined;
    this.#holding++;
    await this.#opened;
    await this.#holds.store(content, (delivery) => {
      this.#entries.add((entry = { content, delivery, isInHold: true, deliveredAt: performance.now() }));
    });
    this.#holding--;
    if (!entry) throw new Error(`the broker did not keep a message of '${this.#options.source}'`);
    return this.#handOut(entry);
  }

  /** Hands out no more. What it has handed out stays out. */
  close(): void {
    if (this.#state === 'waiting' || this.#state === 'reading') this.#state = 'closing';
    this.#bell.ring();
  }

  /** Closes it, and gives back what it has handed out too. */
  abandon(): Promise<void> {
    this.#state = 'ended';
    this.#bell.ring();
    return this.ended;
  }

  /** Closes it, and moves what it has handed out to a hold queue, so that the source is free for a reader that must be alone. */
  vacate(): void {
    this.close();
    this.#isVacating = true;
    const ahead = new Set(this.#buffer);
    for (const entry of this.#entries) if (!entry.isInHold && !ahead.has(entry)) void this.#renew(entry);
  }

  get #isDone(): boolean {
    if (this.#state === 'ended') return true;
    const isClosed = this.#state === 'closing' || this.#state === 'closed';
    return isClosed && this.taken.unacknowledged + this.#holding === 0;
  }

  get #isHoarding(): boolean {
    const { waiting, unacknowledged } = this.taken;
    const isIdle = performance.now() - this.#idleSince > PATIENCE_MS;
    return this.#state === 'reading' && waiting > 0 && unacknowledged === 0 && isIdle;
  }

  readonly #fail = (error: Error): void => {
    if (this.#state !== 'ended') this.#group.context.lost(classify(error));
  };

  async #open(): Promise<void> {
    const [group, log, { source }] = [this.#group, this.#log, this.#options];
    const deliveries = new Deliveries(watch(await group.queues.openChannel(), group.context));
    this.#deliveries = deliveries;
    this.#holds = new Holds(group, log, source, deliveries, (message) => this.#accept(message, true));
    this.#intake = new Intake(source, {
      group,
      log,
      deliveries,
      accept: (message) => this.#accept(message, false),
      adopt: () => this.#holds.adopt(),
      fail: this.#fail,
    });
  }

  async #run(): Promise<void> {
    await this.#opened;
    while (!this.#isDone && !this.#group.context.signal.aborted) {
      const rung = this.#bell.next(TICK_MS);
      if (this.#state === 'reading' && !this.#intake.isOpen) this.#state = 'waiting';
      if (this.#state === 'waiting') await this.#begin();
      else if (this.#state === 'reading') await this.#holds.adopt();
      else await this.#leaveSource();
      if (this.#isHoarding) this.#options.hoarding?.();
      this.#renewOldOnes();
      await this.#holds.tidy();
      await rung;
    }
    this.#spareReturns();
    // A copy that arrived after the channel had closed would be a duplicate.
    await this.#group.queues.unlessBlocked(this.#holds.settled());
    this.#state = 'ended';
    this.#entries.clear();
    this.#buffer = [];
    await this.#deliveries.close();
  }

  async #begin(): Promise<void> {
    const { source, mode, prefetch, mayBegin = () => true, ready } = this.#options;
    if (!(source in this.#log.state.sources) || !mayBegin()) return;
    await this.#intake.open(mode, prefetch);
    if (this.#state !== 'waiting' || !this.#intake.isOpen) return;
    this.#state = 'reading';
    this.#bell.ring();
    ready();
  }

  /** Others may use what a shared reader fetched ahead. One that is alone keeps it until its channel closes. */
  async #leaveSource(): Promise<void> {
    if (this.#options.mode !== 'shared') return;
    await this.#intake.close();
    if (this.#state === 'closing') this.#state = 'closed';
    for (const entry of this.#buffer.splice(0)) this.#putBack(entry);
    // What could not be given back must not wait for the end of this reader, which may be far off.
    if (this.#isVacating)
      for (const entry of this.#buffer.splice(0)) this.#sendToEnd(entry).catch(this.#fail);
  }

  async #sendToEnd(entry: Entry): Promise<void> {
    await this.#group.append(this.#group.topology.queue(this.#options.source), entry.content);
    await this.#handOut(entry).ack();
  }

  #accept(delivery: ConsumeMessage, isInHold: boolean): void {
    const read = readMessage(delivery);
    const returns = returnsOf(delivery);
    // In the group's own queue these can only have come with a message that was moved there from elsewhere.
    const isForeign = this.#options.source === 'events' && !isInHold;
    const content = Object.assign(read, {
      returns: returns + (read.returns ?? 0),
      place: (!isForeign && read.place) || this.#group.nextPlace(this.#log),
      copiedTo: isForeign ? undefined : read.copiedTo,
    });
    const entry: Entry = { content, delivery, isInHold, deliveredAt: performance.now() };
    this.#entries.add(entry);
    this.#buffer.push(entry);
    if (isInHold || delivery.fields.redelivered) this.#isSorted = false;
    if (returns >= MAX_RETURNS) this.#copyAtOnce(entry);
    if (this.#state === 'reading') this.#options.ready();
  }

  /** The copy should be safe before a handler can kill the process, but a broker that is full confirms none. */
  #copyAtOnce(entry: Entry): void {
    const copied = this.#group.queues.unlessBlocked(this.#renew(entry));
    const copies: Promise<void> = Promise.all([this.#urgentCopies, copied]).then(() => {
      if (this.#urgentCopies !== copies) return;
      this.#urgentCopies = undefined;
      if (this.#state === 'reading') this.#options.ready();
    });
    this.#urgentCopies = copies;
  }

  #handOut(entry: Entry): Fetched {
    const { content } = entry;
    return {
      ...content,
      attempt: content.returns + 1,
      ack: () => {
        if (!this.#entries.delete(entry)) return undefined;
        if (this.#isDone) this.#bell.ring();
        return this.#deliveries.ack(entry.delivery);
      },
      annotate: async (note) => {
        await entry.renewal;
        entry.content = { ...entry.content, note };
        if (this.#entries.has(entry)) await this.#renew(entry);
      },
      release: () => {
        if (this.#entries.has(entry)) this.#putBack(entry);
        if (this.#isDone) this.#bell.ring();
      },
    };
  }

  #putBack(entry: Entry): void {
    // Any other could only come straight back to this reader, and count as a return.
    const isForOthers = this.#options.mode === 'shared' && this.#state !== 'closing' && !entry.isInHold;
    // One that has come back before waits for the end of a closed reader, which spares it a second return.
    const isSpared = this.#state === 'closed' && entry.content.returns > 0;
    if (isForOthers && !isSpared && !entry.renewal) {
      this.#entries.delete(entry);
      return this.#deliveries.giveBack(entry.delivery);
    }
    this.#buffer.push(entry);
    this.#isSorted = false;
    if (this.#state === 'reading') this.#options.ready();
  }

  /**
   * The broker counts it as a return when a channel closes in good order, and a message with two returns is
   * run alone. So one that has a return already is left as a copy with one less, and a deploy makes no suspects.
   */
  #spareReturns(): void {
    if (this.#group.context.signal.aborted || !(this.#options.source in this.#log.state.sources)) return;
    for (const entry of this.#entries) {
      if (entry.content.returns === 0 || entry.renewal) continue;
      entry.content = { ...entry.content, returns: entry.content.returns - 1 };
      void this.#renew(entry);
    }
  }

  #renewOldOnes(): void {
    const limit = performance.now() - this.#maxHoldMs;
    const isOld = ({ deliveredAt }: Entry): boolean => deliveredAt <= limit;
    // Each renewal frees credit. If nobody takes what has arrived, that must not bring as many again.
    if (this.#buffer.some(isOld)) this.#intake.narrow();
    for (const entry of this.#entries) if (isOld(entry)) void this.#renew(entry);
  }

  #renew(entry: Entry): Promise<void> {
    const replace = (copy: ConsumeMessage): Promise<void> => {
      if (!this.#entries.has(entry)) return this.#deliveries.ack(copy);
      const replaced = entry.delivery;
      Object.assign(entry, { delivery: copy, isInHold: true, deliveredAt: performance.now() });
      return this.#deliveries.ack(replaced);
    };
    return (entry.renewal ??= this.#holds
      .store(entry.content, replace)
      .then(() => (entry.renewal = undefined), this.#fail));
  }
}
