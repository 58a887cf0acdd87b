import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type { Channel, Message } from 'amqplib';
import type { SuspectStore } from '../../../broker/adapter.js';
import type { Queues } from '../amqp/queues.js';
import { Turns } from '../amqp/turns.js';
import type { Queue } from '../topology.js';

const A_DAY_MS = 86_400_000;
/** How often to look for a mark that another member, looking for its own, has for a moment. */
const LOOKS = 100;

/**
 * A count is the number of marks with that id in one small queue. A process keeps the marks of the message
 * that it runs alone unacknowledged, so the queue holds little but what dead processes left.
 */
export class SuspectMarks implements SuspectStore {
  readonly #queues: Queues;
  readonly #queue: Queue;
  readonly #held = new Set<Message>();
  /** Two calls at once would hide marks from each other. */
  readonly #turns = new Turns();
  #channel: Channel | undefined;

  constructor(queues: Queues, queue: Queue) {
    this.#queues = queues;
    this.#queue = queue;
  }

  raise(id: string): Promise<number> {
    return this.#turns.take(() => this.#raise(id));
  }

  clear(id: string): Promise<void> {
    return this.#turns.take(() => this.#clear(id));
  }

  async #raise(id: string): Promise<number> {
    const mark = `${id} ${randomUUID()}`;
    // It is not written to disk, since losing it costs only one more try.
    const options = { persistent: false, expiration: A_DAY_MS };
    await this.#queues.send(this.#queue, { body: Buffer.from(mark) }, options);
    for (let look = 1; look <= LOOKS; look++) {
      await this.#gather(id);
      if (this.#marksOf(mark).length > 0) break;
      await delay(Math.random() * look);
    }
    return Math.max(1, this.#marksOf(`${id} `).length);
  }

  async #clear(id: string): Promise<void> {
    // After a lost connection they are back in the queue.
    if (this.#marksOf(`${id} `).length === 0) await this.#gather(id);
    for (const mark of this.#marksOf(`${id} `)) {
      this.#held.delete(mark);
      this.#channel?.ack(mark);
    }
    // An acknowledgement has no reply of its own.
    await this.#channel?.checkQueue(this.#queue.name);
  }

  #marksOf(prefix: string): Message[] {
    return [...this.#held].filter(({ content }) => content.toString().startsWith(prefix));
  }

  /** Takes every mark in the queue, and puts back those of other ids. */
  async #gather(id: string): Promise<void> {
    await this.#queues.route(this.#queue);
    const channel = (this.#channel ??= await this.#openChannel());
    const others: Message[] = [];
    for (let mark; (mark = await channel.get(this.#queue.name));) {
      if (mark.content.toString().startsWith(`${id} `)) this.#held.add(mark);
      else others.push(mark);
      if (mark.fields.messageCount === 0) break;
    }
    for (const mark of others) channel.nack(mark);
  }

  async #openChannel(): Promise<Channel> {
    const channel = await this.#queues.openChannel();
    return channel.on('close', () => {
      this.#channel = undefined;
      this.#held.clear();
    });
  }
}
