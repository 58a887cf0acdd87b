import type { Channel, ChannelModel, Options, Replies } from 'amqplib';
import { RefusedError } from '../../broker/errors.js';
import type { Content } from './message.js';
import { Sender, UnroutableError } from './sender.js';
import { classify, Reply, type Config } from './socket.js';
import { directExchange, type Queue } from './topology.js';

/**
 * Works with single queues. The broker closes a channel at any error, so this has channels of its own, and
 * a missing right fails only the call that needed it.
 */
export class Queues {
  readonly #socket: ChannelModel;
  readonly #config: Config;
  /** For each queue that has been declared, the exchange that leads to it. */
  readonly #routes = new Map<string, Promise<string>>();
  /** By exchange, since the right to publish is. */
  readonly #senders = new Map<string, Promise<Sender>>();

  constructor(socket: ChannelModel, config: Config) {
    this.#socket = socket;
    this.#config = config;
  }

  async openChannel(): Promise<Channel> {
    // The call that caused the error rejects with it.
    return (await this.#socket.createChannel()).on('error', () => {});
  }

  async onChannel<T>(work: (channel: Channel) => Promise<T>): Promise<T> {
    const channel = await this.openChannel();
    try {
      return await work(channel);
    } catch (error) {
      throw classify(error as Error);
    } finally {
      await channel.close().catch(() => {});
    }
  }

  /** Resolves to nothing if there is no such queue. */
  inspect({ name }: Queue): Promise<Replies.AssertQueue | undefined> {
    return this.onChannel((channel) =>
      channel
        .checkQueue(name)
        .catch((error: { code?: number }) =>
          error.code === Reply.notFound ? undefined : Promise.reject(error),
        ),
    );
  }

  /** How many messages no consumer has, or nothing if there is no such queue. */
  async length(queue: Queue): Promise<number | undefined> {
    return (await this.inspect(queue))?.messageCount;
  }

  async delete({ name }: Queue): Promise<void> {
    this.#routes.delete(name);
    await this.onChannel((channel) => channel.deleteQueue(name));
  }

  /** Declares and binds a queue, once. Resolves to the exchange that leads to it. */
  route(queue: Queue): Promise<string> {
    let route = this.#routes.get(queue.name);
    if (!route) {
      this.#routes.set(queue.name, (route = this.#declare(queue)));
      route.catch(() => this.#routes.delete(queue.name));
    }
    return route;
  }

  async send(queue: Queue, content: Content, options?: Options.Publish): Promise<void> {
    const exchange = await this.route(queue);
    const sender = await this.#sender(exchange);
    try {
      await sender.send(exchange, queue.name, content, options);
    } catch (error) {
      // Someone has deleted the queue, or the exchange. The next call declares them again.
      if (error instanceof UnroutableError || (error as { code?: number }).code === Reply.notFound)
        this.#routes.delete(queue.name);
      throw error;
    }
  }

  async #declare({ name, options }: Queue): Promise<string> {
    const exchange = directExchange(this.#config.exchange);
    await this.onChannel((channel) => channel.assertQueue(name, options));
    try {
      await this.onChannel(async (channel) => {
        await channel.assertExchange(exchange, 'direct', { durable: true });
        await channel.bindQueue(name, exchange, name);
      });
      return exchange;
    } catch (error) {
      // The rights that version 0.1 needed include the default exchange, and perhaps not this one.
      if (error instanceof RefusedError) return '';
      throw error;
    }
  }

  #sender(exchange: string): Promise<Sender> {
    let sender = this.#senders.get(exchange);
    if (!sender) {
      sender = this.#socket.createConfirmChannel().then((channel) => {
        channel.on('close', () => this.#senders.delete(exchange));
        return new Sender(channel, this.#config.learned);
      });
      this.#senders.set(exchange, sender);
      sender.catch(() => this.#senders.delete(exchange));
    }
    return sender;
  }
}
