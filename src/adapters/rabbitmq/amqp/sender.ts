import type { ConfirmChannel, Message, Options } from 'amqplib';
import { RefusedError } from '../../../broker/errors.js';
import { propertiesOf, type Content } from './message.js';
import { classify, type Config } from './socket.js';

/** A message that reached no queue is confirmed like any other, but is returned first. */
export class UnroutableError extends Error {}

/** The broker's only word for a queue that did not take a message. */
export class NackedError extends Error {}

/** Publishes with confirms. The caller bounds how many are open, and so what amqplib may buffer. */
export class Sender {
  readonly #channel: ConfirmChannel;
  readonly #returned = new Set<unknown>();
  readonly #learned: Config['learned'];
  #count = 0;
  /** Why the broker closed the channel. */
  #failure: Error | undefined;

  constructor(channel: ConfirmChannel, learned: Config['learned']) {
    this.#learned = learned;
    this.#channel = channel;
    channel.on('error', (error: Error) => {
      this.#failure = classify(error);
      // Sent again after each reconnection, such a message would hold up all later ones for ever.
      const limit = /larger than (?:configured )?max size (\d+)/.exec(error.message)?.[1];
      if (limit) learned.maxBytes = Number(limit);
    });
    channel.on('return', ({ properties }: Message) => this.#returned.add(properties.correlationId));
  }

  send(exchange: string, routingKey: string, content: Content, more?: Options.Publish): Promise<void> {
    const { maxBytes } = this.#learned;
    const { buffer, byteOffset, length } = content.body;
    if (length > maxBytes)
      return Promise.reject(new RefusedError(`the broker takes at most ${maxBytes} bytes`));
    const correlationId = String(++this.#count);
    const options: Options.Publish = Object.assign(propertiesOf(content), {
      persistent: true,
      mandatory: true,
      correlationId,
      ...more,
    });
    return new Promise((resolve, reject) => {
      const body = Buffer.from(buffer, byteOffset, length);
      this.#channel.publish(exchange, routingKey, body, options, (error: Error | null) => {
        const returned = this.#returned.delete(correlationId);
        if (error?.message === 'message nacked')
          reject(new NackedError('a queue refused the message, as one does that is full or has no leader'));
        else if (error) reject(this.#failure ?? error);
        else if (!returned) resolve();
        else if (routingKey) reject(new UnroutableError(`there is no queue '${routingKey}'`));
        else
          reject(
            new UnroutableError(
              `unroutable, because no group has joined '${exchange}'. Start a consumer first`,
            ),
          );
      });
    });
  }
}
