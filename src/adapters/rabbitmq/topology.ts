import type { Options } from 'amqplib';

export interface Queue {
  readonly name: string;
  readonly options: Options.AssertQueue;
}

/**
 * The arguments can never change, because the broker refuses a declaration that differs from the queue.
 * The limit is out of reach: RabbitMQ 4 would drop a message after 20 deliveries, and version 3 has no
 * value for "none". Having one also makes version 3 put a returned message at the front.
 */
const QUORUM = { 'x-queue-type': 'quorum', 'x-delivery-limit': 2 ** 31 - 1 };

const durable = (name: string, args: object): Queue => ({
  name,
  options: { durable: true, arguments: args },
});

/** Routes by a queue's name, as the default exchange does. A user can have rights to this one alone. */
export const directExchange = (exchange: string): string => `${exchange}.direct`;

/** What one group has in the broker. No name is longer than that of the dead letters. */
export class Topology {
  readonly events: Queue;
  readonly deadLetters: Queue;
  /** Has a mark for each run of a message that ran alone and has not ended. */
  readonly suspects: Queue;
  /** Exists while a connection reads the dead letters. */
  readonly readingLock: Queue;

  constructor(
    readonly exchange: string,
    readonly group: string,
  ) {
    this.events = durable(`${exchange}:${group}`, QUORUM);
    this.deadLetters = durable(`${exchange}.dead-letters:${group}`, QUORUM);
    this.suspects = durable(`${exchange}.suspects:${group}`, { 'x-queue-type': 'classic' });
    this.readingLock = { name: `${exchange}.reading:${group}`, options: { durable: false, exclusive: true } };
  }

  /** Has no consumer. A message that expires in it moves to the group's queue, and stays until it has. */
  retries(tier: number): Queue {
    return durable(`${this.exchange}.retries-${tier}:${this.group}`, {
      ...QUORUM,
      'x-dead-letter-exchange': directExchange(this.exchange),
      'x-dead-letter-routing-key': this.events.name,
      'x-dead-letter-strategy': 'at-least-once',
      'x-overflow': 'reject-publish',
    });
  }
}
