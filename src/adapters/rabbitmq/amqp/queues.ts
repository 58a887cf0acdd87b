import { setTimeout as delay } from 'node:timers/promises';
import type { Channel, ChannelModel, Options, Replies } from 'amqplib';
import { backoff } from '../../../broker/connection/backoff.js';
import { directExchange, isClassic, lockOf, markOf, type Queue } from '../topology.js';
import { Bell } from './bell.js';
import { makeDurably } from './make.js';
import type { Content } from './message.js';
import { Sender, UnroutableError } from './sender.js';
import { classify, exceptNotFound, replyOf, Reply, type Config } from './socket.js';
import { Turns } from './turns.js';

type Named = Pick<Queue, 'name'>;

export interface Sockets {
  /** A broker that is short of memory or disk stops reading from a socket once it has published. */
  readonly publishing: ChannelModel;
  /** So all else uses this one. Acknowledgements, which end the shortage, must still get through. */
  reading(): Promise<ChannelModel>;
}

/**
 * Works with single queues. The broker closes a channel at any error, so this has channels of its own, and
 * a missing right or queue fails only the call that met it.
 */
export class Queues {
  readonly #sockets: Sockets;
  readonly #config: Config;
  readonly #exchange: string;
  /** The queues that have been declared and bound. */
  readonly #routes = new Map<string, Promise<void>>();
  /** The broker would grant a lock to the connection that has it. */
  readonly #locks = new Set<string>();
  readonly #calls = new Turns();
  readonly #blocking = new Bell();
  #isBlocked = false;
  #channel: Channel | undefined;
  #sender: Promise<Sender> | undefined;

  constructor(sockets: Sockets, config: Config) {
    this.#sockets = sockets;
    this.#config = config;
    this.#exchange = directExchange(config.exchange);
    sockets.publishing.on('unblocked', () => (this.#isBlocked = false));
    sockets.publishing.on('blocked', () => {
      this.#isBlocked = true;
      this.#blocking.ring();
    });
  }

  /** Waits for work that publishes, but not while the broker takes no publishes. The work goes on regardless. */
  async unlessBlocked(work: Promise<unknown>): Promise<void> {
    let isDone = false;
    const done = work.finally(() => {
      isDone = true;
      this.#blocking.ring();
    });
    await Promise.race([
      done,
      this.#blocking.until(() => isDone || this.#isBlocked).then(() => isDone && done),
    ]);
  }

  async openChannel(): Promise<Channel> {
    // The call that caused the error rejects with it.
    return (await (await this.#sockets.reading()).createChannel()).on('error', () => {});
  }

  /** Calls take turns on one channel, which is opened anew after an error. */
  call<T>(work: (channel: Channel) => Promise<T>): Promise<T> {
    return this.#calls.take(async () => {
      this.#channel ??= (await this.openChannel()).on('close', () => (this.#channel = undefined));
      return work(this.#channel).catch((error: Error) => Promise.reject(classify(error)));
    });
  }

  /** Resolves to nothing if there is no such queue. The broker logs that as an error, so do not poll for one. */
  inspect({ name }: Named): Promise<Replies.AssertQueue | undefined> {
    return this.call((channel) => channel.checkQueue(name)).catch(exceptNotFound);
  }

  /** How many messages no consumer has, or nothing if there is no such queue. */
  async length(queue: Named): Promise<number | undefined> {
    return (await this.inspect(queue))?.messageCount;
  }

  /**
   * Makes the queue if it is missing. RabbitMQ 3.10 tells a second declarer that a queue exists while it is
   * still starting, and then fails that connection when it is used. So they take turns.
   */
  async make(queue: Queue): Promise<void> {
    const { exchange } = this.#config;
    await this.#underLock<unknown>(lockOf(exchange, queue, 'make'), () =>
      isClassic(queue)
        ? this.count(queue)
        : makeDurably((work) => this.call(work), queue, markOf(exchange, queue)),
    );
  }

  /** The counts of a queue that has been made. If a policy has deleted it since, it is declared again. */
  count({ name, options }: Queue): Promise<Replies.AssertQueue> {
    return this.call((channel) => channel.assertQueue(name, options));
  }

  async delete({ name }: Named): Promise<void> {
    this.#routes.delete(name);
    await this.call((channel) => channel.deleteQueue(name));
  }

  /** Does the work while no other that reads the queue through this method, or `lock`, does any. */
  alone<T>(queue: Queue, work: () => Promise<T>): Promise<T> {
    return this.#underLock(lockOf(this.#config.exchange, queue, 'read'), work);
  }

  /** Waits for the sole right to read the queue, and resolves to the function that gives it up. */
  lock(queue: Queue): Promise<() => Promise<void>> {
    return this.#lock(lockOf(this.#config.exchange, queue, 'read'));
  }

  /** Declares a queue and binds it to the direct exchange, once. */
  route(queue: Queue): Promise<void> {
    const { name } = queue;
    let route = this.#routes.get(name);
    if (!route) {
      route = this.make(queue).then(() =>
        this.call(async (channel) => {
          await channel.assertExchange(this.#exchange, 'direct', { durable: true });
          await channel.bindQueue(name, this.#exchange, name);
        }),
      );
      this.#routes.set(name, route);
      route.catch(() => this.#routes.delete(name));
    }
    return route;
  }

  /** Stores a message in a queue, which it makes if need be. Calls for one queue keep their order. */
  async send(queue: Queue, content: Content, options?: Options.Publish): Promise<void> {
    for (let isFirstTry = true; ; isFirstTry = false) {
      const route = this.route(queue);
      await route;
      try {
        return await this.post(queue, content, options);
      } catch (error) {
        if (!(error instanceof UnroutableError) && replyOf(error) !== Reply.notFound) throw error;
        // An operator or a policy has deleted the queue, or the exchange.
        if (this.#routes.get(queue.name) === route) this.#routes.delete(queue.name);
        if (!isFirstTry) throw error;
      }
    }
  }

  /** Sends to a queue that someone has made already. */
  async post({ name }: Named, content: Content, options?: Options.Publish): Promise<void> {
    this.#sender ??= this.#sockets.publishing.createConfirmChannel().then((channel) => {
      channel.on('close', () => (this.#sender = undefined));
      return new Sender(channel, this.#config.learned);
    });
    await (await this.#sender).send(this.#exchange, name, content, options);
  }

  async #underLock<T>(lock: Queue, work: () => Promise<T>): Promise<T> {
    const unlock = await this.#lock(lock);
    return work().finally(unlock);
  }

  /** A lock is an exclusive queue, so it ends with its connection. */
  async #lock(lock: Queue): Promise<() => Promise<void>> {
    const unlock = (): Promise<void> => this.delete(lock).finally(() => this.#locks.delete(lock.name));
    for (let tries = 1; ; tries++) {
      if (!this.#locks.has(lock.name)) {
        this.#locks.add(lock.name);
        try {
          await this.count(lock);
          return unlock;
        } catch (error) {
          this.#locks.delete(lock.name);
          if (replyOf(error) !== Reply.locked) throw error;
        }
      }
      await delay(Math.random() * backoff(tries, 20, 500), undefined, { ref: false });
    }
  }
}
