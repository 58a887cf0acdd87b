import type { Options } from 'amqplib';

export interface Queue {
  readonly name: string;
  readonly options: Options.AssertQueue;
}

/** A queue that members read: the group's own, the one that follows the sorter, or a lane. */
export type Source = 'events' | 'sorted' | `lane-${string}`;

export const laneSource = (lane: string): Source => `lane-${lane}`;

/**
 * The arguments can never change, because the broker refuses a declaration that differs from the queue.
 * The limit is out of reach: RabbitMQ 4 would drop a message after 20 deliveries, and version 3 has no
 * value for "none". Having one also makes version 3 put a returned message at the front.
 */
const QUORUM = { 'x-queue-type': 'quorum', 'x-delivery-limit': 2 ** 31 - 1 };

const STREAM = {
  'x-queue-type': 'stream',
  'x-max-length-bytes': 20_000_000,
  'x-stream-max-segment-size-bytes': 5_000_000,
};

/** A queue's name has 255 bytes, and the longest is that of the lock of a lane's hold queue. */
export const MAX_NAME_BYTES = 180;

/** Routes by a queue's name, as the default exchange does. A user can have rights to this one alone. */
export const directExchange = (exchange: string): string => `${exchange}.direct`;

const nameBeside = (exchange: string, { name }: Queue, part: string): string =>
  `${exchange}.${part}${name.slice(exchange.length)}`;

/** Exists while one connection has the sole right to make that queue, or to begin reading it. */
export const lockOf = (exchange: string, queue: Queue, purpose: 'make' | 'read'): Queue => ({
  name: nameBeside(exchange, queue, purpose),
  options: { durable: false, exclusive: true },
});

/**
 * Exists from just before that queue is made until the broker has saved it. It is an exchange, since that
 * belongs to no one node of a cluster, and does not expire.
 */
export const markOf = (exchange: string, queue: Queue): string => nameBeside(exchange, queue, 'new');

export const isClassic = ({ options }: Queue): boolean =>
  (options.arguments as Record<string, unknown>)['x-queue-type'] === 'classic';

/** What one group has in the broker. Each name but that of the group's own queue is `EXCHANGE.PART:GROUP`. */
export class Topology {
  readonly deadLetters: Queue;
  /** Has a mark for each run of a message that ran alone and has not ended. */
  readonly suspects: Queue;
  /** The stream that holds the group's state. */
  readonly state: Queue;

  constructor(
    readonly exchange: string,
    readonly group: string,
  ) {
    this.deadLetters = this.#durable('dead-letters', QUORUM);
    this.suspects = this.#durable('suspects', { 'x-queue-type': 'classic' });
    this.state = this.#durable('state', STREAM);
  }

  queue(source: Source): Queue {
    const queue = this.#durable(source, QUORUM);
    return source === 'events' ? { ...queue, name: `${this.exchange}:${this.group}` } : queue;
  }

  /** Has the copies of a source's messages that one member has had out for long. */
  held(source: Source, index: number): Queue {
    return this.#durable(`${source}.held-${index}`, QUORUM);
  }

  /**
   * Has a consumer while that member's connection lasts. It is not exclusive, so that others can ask, and
   * RabbitMQ 4 wants such a queue to be durable. It expires in case a restart of the broker leaves it behind.
   */
  inbox(member: string): Queue {
    const { name, options } = this.#durable(`member-${member}`, {
      'x-queue-type': 'classic',
      'x-expires': 60_000,
    });
    return { name, options: { ...options, autoDelete: true } };
  }

  /** Where release 0.1 left retries. The broker moves each to the group's queue when its pause is over. */
  oldRetries(tier: number): Pick<Queue, 'name'> {
    return { name: this.#name(`retries-${tier}`) };
  }

  #name(part: string): string {
    return `${this.exchange}.${part}:${this.group}`;
  }

  #durable(part: string, args: object): Queue {
    return { name: this.#name(part), options: { durable: true, arguments: args } };
  }
}
