import type { ConsumeMessage } from 'amqplib';
import { Bell } from '../amqp/bell.js';
import type { Group } from '../group/group.js';
import type { StateLog } from '../group/state-log.js';
import type { Queue, Source } from '../topology.js';
import type { Deliveries, Subscription } from './deliveries.js';

/**
 * - `shared`: with any number of other readers.
 * - `alone`: it begins only when the source has no consumer. Messages that come back keep their order if each
 *   reader has the same prefetch and never takes more.
 * - `inOrder`: alone, and it fetches all that have come back before it begins, so that they can be sorted.
 */
export type Mode = 'shared' | 'alone' | 'inOrder';

/** How long to wait for a message that was counted, before counting again. */
const PATIENCE_MS = 1000;

export interface IntakeParts {
  readonly group: Group;
  readonly log: StateLog;
  readonly deliveries: Deliveries;
  readonly accept: (message: ConsumeMessage) => void;
  /** Takes over what earlier readers left in hold queues, which is older than all in the source. */
  readonly adopt: () => Promise<void>;
  readonly fail: (error: Error) => void;
}

/** A reader's consumer on its source. */
export class Intake {
  readonly #parts: IntakeParts;
  readonly #source: Source;
  readonly #queue: Queue;
  readonly #arrival = new Bell();
  #subscription: Subscription | undefined;
  #isMade = false;
  /** How many messages have arrived, and whether any of them came for the first time. */
  #arrived = 0;
  #hasNewOne = false;

  constructor(source: Source, parts: IntakeParts) {
    this.#parts = parts;
    this.#source = source;
    this.#queue = parts.group.topology.queue(source);
  }

  get isOpen(): boolean {
    return this.#subscription !== undefined;
  }

  /** It stays closed if it must be alone and cannot. */
  async open(mode: Mode, prefetch: number): Promise<void> {
    const { group, log, adopt } = this.#parts;
    if (!this.#isMade) await group.queues.make(this.#queue);
    this.#isMade = true;
    const subscribe = async (): Promise<void> => {
      await adopt();
      [this.#arrived, this.#hasNewOne] = [0, false];
      await this.#subscribe(prefetch).tag;
    };
    if (mode === 'shared') return subscribe();

    if ((await this.#lengthIfFree(mode)) === undefined) return;
    const length = await group.queues.alone(this.#queue, async () => {
      // The last reader may have listed a hold queue just before it went.
      await log.catchUp();
      const found = await this.#lengthIfFree(mode);
      if (found !== undefined) await subscribe();
      return found;
    });
    if (mode === 'inOrder' && length) await this.#fetchReturned(length, prefetch);
  }

  /**
   * Lets `size` more messages come, if all its credit is used. A consumer's prefetch is fixed, so another takes
   * its place. With credit left that would be unsafe: a message on its way to the old one would lose its place.
   */
  grant(size: number): void {
    const old = this.#subscription;
    if (!old || old.out < old.size) return;
    Promise.all([this.#subscribe(size).tag, this.#parts.deliveries.cancel(old)]).catch(this.#parts.fail);
  }

  /** Has acknowledgements bring one more message, and not one each. It must stay a consumer, to keep its turn. */
  narrow(): void {
    if (this.#subscription?.size !== 1) this.grant(1);
  }

  /** Resolves when `isEnough` holds, or all that the source has for now has arrived. */
  async fetch(isEnough: () => boolean, prefetch: number): Promise<void> {
    const { name, options } = this.#queue;
    for (let emptyLooks = 0; this.isOpen && !isEnough() && emptyLooks < 2;) {
      this.grant(prefetch);
      const before = this.#arrived;
      // A message that has left the queue arrives before the second such answer on its channel.
      const { messageCount } = await this.#parts.deliveries.channel.assertQueue(name, options);
      if (messageCount === 0) emptyLooks++;
      else if (!(await this.#arrivesAfter(before))) return;
    }
  }

  /** The messages that have arrived stay out. */
  async close(): Promise<void> {
    const subscription = this.#subscription;
    this.#subscription = undefined;
    if (subscription) await this.#parts.deliveries.cancel(subscription);
  }

  /** A queue counts a consumer until its messages are acknowledged or back, even after it is cancelled. */
  async #lengthIfFree(mode: Mode): Promise<number | undefined> {
    const { group, log } = this.#parts;
    const { consumerCount, messageCount } = await group.queues.count(this.#queue);
    if (consumerCount > 0) return undefined;
    for (const queue of mode === 'inOrder' ? group.held(this.#source, log.state) : [])
      if ((await group.queues.count(queue)).consumerCount > 0) return undefined;
    return messageCount;
  }

  /** Messages that have come back are at the front of the queue, but in no certain order. */
  async #fetchReturned(length: number, prefetch: number): Promise<void> {
    while (this.isOpen && !this.#hasNewOne && this.#arrived < length) {
      this.grant(prefetch);
      if (await this.#arrivesAfter(this.#arrived)) continue;
      // A policy may have removed some since they were counted.
      if ((await this.#parts.group.queues.count(this.#queue)).messageCount === 0) return;
    }
  }

  #arrivesAfter(count: number): Promise<boolean> {
    return this.#arrival.until(() => this.#arrived > count, PATIENCE_MS);
  }

  #subscribe(size: number): Subscription {
    return (this.#subscription = this.#parts.deliveries.subscribe(this.#queue.name, size, (message) => {
      if (!message) return this.#onDeleted();
      this.#arrived++;
      this.#hasNewOne ||= !message.fields.redelivered;
      this.#parts.accept(message);
      this.#arrival.ring();
    }));
  }

  /** The group's own queue must be bound again, which a new connection does. Any other is just made again. */
  #onDeleted(): void {
    this.#subscription = undefined;
    this.#isMade = false;
    if (this.#source === 'events')
      this.#parts.fail(new Error(`the broker cancelled the consumer of '${this.#queue.name}'`));
  }
}
