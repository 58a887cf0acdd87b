import { randomUUID } from 'node:crypto';
import type { ConsumeMessage } from 'amqplib';
import { Bell } from '../amqp/bell.js';
import type { Content } from '../amqp/message.js';
import { NackedError } from '../amqp/sender.js';
import { Turns } from '../amqp/turns.js';
import type { Group } from '../group/group.js';
import type { StateLog } from '../group/state-log.js';
import type { Queue, Source } from '../topology.js';
import type { Deliveries, Subscription } from './deliveries.js';

interface AwaitedCopy {
  readonly arrival: Bell;
  copy?: ConsumeMessage;
}

/** How long to wait for a message that was counted or confirmed, since a policy may have removed it. */
const PATIENCE_MS = 10_000;

/**
 * The hold queues of a source that one reader has. A message is stored afresh by sending a copy to a hold
 * queue of which this reader is the only consumer, so that the copy comes straight back and to nobody else.
 * A hold queue with messages and no consumer was left by a reader that has gone, and another adopts it.
 */
export class Holds {
  readonly #group: Group;
  readonly #log: StateLog;
  readonly #source: Source;
  readonly #deliveries: Deliveries;
  readonly #adopted: (message: ConsumeMessage) => void;
  readonly #own = new Map<string, { queue: Queue; subscription: Subscription }>();
  /** The copies that are on their way, by their id. */
  readonly #awaited = new Map<unknown, AwaitedCopy>();
  readonly #arrival = new Bell();
  readonly #turns = new Turns();

  /** @param adopted Gets each message that this reader did not store. */
  constructor(
    group: Group,
    log: StateLog,
    source: Source,
    deliveries: Deliveries,
    adopted: (message: ConsumeMessage) => void,
  ) {
    this.#group = group;
    this.#log = log;
    this.#source = source;
    this.#deliveries = deliveries;
    this.#adopted = adopted;
  }

  /** Stores a copy, and passes its delivery to `replace`. It does neither if the broker has no room. */
  async store(content: Content, replace: (copy: ConsumeMessage) => Promise<void> | void): Promise<void> {
    const messageId = randomUUID();
    const awaited: AwaitedCopy = { arrival: new Bell() };
    this.#awaited.set(messageId, awaited);
    try {
      const queue = await this.#turns.take(() => this.#queueToStoreIn());
      await this.#group.queues.send(queue, content, { messageId });
      await awaited.arrival.until(() => awaited.copy !== undefined, PATIENCE_MS);
      if (awaited.copy) await replace(awaited.copy);
    } catch (error) {
      if (!(error instanceof NackedError)) throw error;
    } finally {
      this.#awaited.delete(messageId);
      if (this.#awaited.size === 0) this.#arrival.ring();
    }
  }

  /** Resolves when no copy is on its way. */
  settled(): Promise<unknown> {
    return this.#arrival.until(() => this.#awaited.size === 0);
  }

  /** Resolves when the messages that other readers left have been passed to `adopted`. */
  adopt(): Promise<void> {
    return this.#turns.take(async () => {
      for (const queue of this.#all()) {
        if (this.#own.has(queue.name)) continue;
        const { messageCount, consumerCount } = await this.#group.queues.count(queue);
        if (messageCount > 0 && consumerCount === 0) await this.#claim(queue, true);
      }
    });
  }

  /** Gives up the queues that are empty, so that a group needs no more of them than it has members. */
  async tidy(): Promise<void> {
    for (const [name, { subscription }] of this.#own) {
      if (subscription.out > 0 || this.#awaited.size > 0) continue;
      this.#own.delete(name);
      await this.#deliveries.cancel(subscription);
    }
  }

  #all(): Queue[] {
    return this.#group.held(this.#source, this.#log.state);
  }

  async #queueToStoreIn(): Promise<Queue> {
    for (const { queue } of this.#own.values()) return queue;
    for (let index = 0; ; index++) {
      const queue = this.#group.topology.held(this.#source, index);
      await this.#group.queues.route(queue);
      await this.#log.update((state) =>
        (state.sources[this.#source] ?? 0) > index
          ? undefined
          : { ...state, sources: { ...state.sources, [this.#source]: index + 1 } },
      );
      if (await this.#claim(queue, false)) return queue;
    }
  }

  /** Becomes the queue's one consumer, unless it has one, or has orphans that are not wanted. */
  async #claim(queue: Queue, withOrphans: boolean): Promise<boolean> {
    const { queues } = this.#group;
    await queues.alone(queue, async () => {
      const { messageCount, consumerCount } = await queues.count(queue);
      if (consumerCount > 0 || (messageCount > 0 && !withOrphans)) return;
      let arrived = 0;
      const subscription = this.#deliveries.subscribe(queue.name, Infinity, (message) => {
        if (message) this.#read(message);
        else this.#own.delete(queue.name);
        if (++arrived === messageCount) this.#arrival.ring();
      });
      await subscription.tag;
      await this.#arrival.until(() => arrived >= messageCount, PATIENCE_MS);
      this.#own.set(queue.name, { queue, subscription });
    });
    return this.#own.has(queue.name);
  }

  #read(message: ConsumeMessage): void {
    const awaited = this.#awaited.get(message.properties.messageId);
    if (!awaited) return this.#adopted(message);
    awaited.copy = message;
    awaited.arrival.ring();
  }
}
