import type * as Driver from 'amqplib';
import { RefusedError } from '../../../broker/errors.js';
import type { ConnectionContext } from '../../../broker/adapter.js';

export interface Config {
  readonly amqp: typeof Driver;
  /** One for each node of a cluster. The first is tried first. */
  readonly urls: string[];
  readonly driver: Driver.SocketOptions;
  readonly exchange: string;
  /** How long a message may be out before it is stored afresh. */
  readonly maxHoldMs: number;
  /** The broker's `max_message_size`, once it has closed a channel over it. */
  readonly learned: { maxBytes: number };
}

/** AMQP's reply codes. */
export const Reply = { notFound: 404, locked: 405 } as const;

export const replyOf = (error: unknown): number | undefined => (error as { code?: number }).code;

/** For `catch`: the answer that there is no such queue or exchange becomes undefined. */
export function exceptNotFound(error: unknown): undefined {
  if (replyOf(error) !== Reply.notFound) throw error;
}

/** RabbitMQ 3 names the queue or exchange, but not the right. */
const RIGHTS =
  "The user needs the rights configure, write and read on all names that begin with the exchange's";

/** Marks the answers that the same request would get again. */
export function classify(error: Error): Error {
  // amqplib drops the broker's reason, which may also be a virtual host that is still starting.
  if (error.message.startsWith('Expected ConnectionOpenOk')) {
    return new Error(
      'cannot open the virtual host in url. Check that it exists, and that the user may use it',
    );
  }
  if (error instanceof RefusedError) return error;
  if (/access to (queue|exchange)/.test(error.message))
    return new RefusedError(`${error.message}. ${RIGHTS}`);
  return /ACCESS.REFUSED|NOT.ALLOWED|inequivalent arg/.test(error.message)
    ? new RefusedError(error.message)
    : error;
}

/** Tries each node once. One that fails goes to the end of the list, for later connections too. */
async function dial({ amqp, urls, driver }: Config, signal: AbortSignal): Promise<Driver.ChannelModel> {
  const options = { noDelay: true, timeout: 10_000, ...driver, recovery: undefined, signal };
  let failure: Error | undefined;
  for (const url of [...urls]) {
    signal.throwIfAborted();
    try {
      return await amqp.connect(url, options as Driver.SocketOptions);
    } catch (error) {
      urls.push(...urls.splice(urls.indexOf(url), 1));
      // A node that is away says nothing of the password.
      if (!(failure instanceof RefusedError)) failure = classify(error as Error);
    }
  }
  throw failure;
}

/** One AMQP connection. Aborting the signal destroys its socket, even if the broker is not reading. */
export async function openSocket(config: Config, context: ConnectionContext): Promise<Driver.ChannelModel> {
  const { signal, lost, warn } = context;
  const socket = await dial(config, signal);
  socket.on('error', lost);
  socket.on('close', (error) => lost(error ?? new Error('the connection was closed')));
  socket.on('blocked', (reason) => warn('blocked', `the broker takes no publishes for now: ${reason}`));
  return socket;
}

/** The broker closes a channel at any error, which makes the whole connection start afresh. */
export function watch<Channel extends Driver.Channel>(
  channel: Channel,
  { lost }: ConnectionContext,
): Channel {
  return channel.on('error', (error) => lost(classify(error)));
}

/** Closes a connection without that counting as a loss. */
export function closeSocket(socket: Driver.ChannelModel): Promise<void> {
  return socket.removeAllListeners('close').close();
}
