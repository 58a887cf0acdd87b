import type { Channel, ConsumeMessage, Message } from 'amqplib';

const MAX_PREFETCH = 65_535;

/** One consumer on a channel. Its prefetch is fixed for as long as it lasts. */
export interface Subscription {
  readonly size: number;
  /** How many of its messages the broker has no answer for. At `size`, none can be on its way. */
  out: number;
  readonly tag: Promise<string>;
}

/** A channel's consumers, and what they have been sent and not answered. */
export class Deliveries {
  readonly channel: Channel;
  /** In the order of delivery. */
  readonly #out = new Map<Message, Subscription>();
  readonly #toAcknowledge = new Set<Message>();
  #flushed: Promise<void> | undefined;
  #read: Promise<unknown> | undefined;
  #cancelled: Promise<unknown> | undefined;

  constructor(channel: Channel) {
    this.channel = channel;
  }

  /** @param onMessage Gets `null` if the broker ends the subscription, as when its queue is deleted. */
  subscribe(
    queue: string,
    prefetch: number,
    onMessage: (message: ConsumeMessage | null) => void,
  ): Subscription {
    const size = Math.min(prefetch, MAX_PREFETCH);
    // Both are asked for at once, so that no other consumer's prefetch comes between them.
    const limited = this.channel.prefetch(size);
    const consuming = this.channel.consume(queue, (message) => {
      if (message) {
        this.#out.set(message, subscription);
        subscription.out++;
      }
      onMessage(message);
    });
    const tag = Promise.all([limited, consuming]).then(([, { consumerTag }]) => consumerTag);
    const subscription: Subscription = { size, out: 0, tag };
    return subscription;
  }

  /**
   * Its messages stay out. One that is on its way goes back to the queue, and may be overtaken there, so no
   * acknowledgement is let through that would give the subscription credit for one.
   */
  cancel(subscription: Subscription): Promise<unknown> {
    const cancelled = subscription.tag.then((tag) => this.channel.cancel(tag));
    return (this.#cancelled = Promise.all([this.#cancelled, cancelled]).then(() => {}));
  }

  /** Resolves when the broker has read the acknowledgement. Those of one turn of the event loop go together. */
  ack(message: Message): Promise<void> {
    this.#toAcknowledge.add(message);
    return (this.#flushed ??= new Promise(setImmediate).then(() => this.#flush()));
  }

  giveBack(message: Message): void {
    this.#forget(message);
    this.channel.nack(message);
  }

  /** All that is not acknowledged goes back to its queue. */
  async close(): Promise<void> {
    await this.#flushed;
    await this.#read;
    await this.channel.close();
  }

  /** The oldest are acknowledged in one command. That is quicker, and a closing channel drops the last of many. */
  async #flush(): Promise<void> {
    for (let awaited; awaited !== this.#cancelled;) await (awaited = this.#cancelled);
    this.#flushed = undefined;
    let last: Message | undefined;
    for (const message of this.#out.keys()) {
      if (!this.#toAcknowledge.delete(message)) break;
      this.#forget((last = message));
    }
    if (last) this.channel.ack(last, true);
    for (const message of this.#toAcknowledge) {
      this.#forget(message);
      this.channel.ack(message);
    }
    this.#toAcknowledge.clear();
    // An acknowledgement has no reply. This has one, and no effect, since each consumer sets its own prefetch.
    await (this.#read = this.channel.prefetch(1));
  }

  #forget(message: Message): void {
    this.#out.get(message)!.out--;
    this.#out.delete(message);
  }
}
