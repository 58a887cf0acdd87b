import { setTimeout as delay } from 'node:timers/promises';
import type { Channel } from 'amqplib';
import type { Queue } from '../topology.js';
import { exceptNotFound } from './socket.js';

/** The broker saves where a new queue's log is after two ticks of 500 ms. See `auto_save` in Ra's `ra_directory`. */
const SAVE_MS = 1250;

type Call = <T>(work: (channel: Channel) => Promise<T>) => Promise<T>;

/**
 * Makes a quorum queue or a stream if it is missing, and resolves when it would outlast a crash of the broker.
 * The caller must have the queue's lock.
 *
 * A broker that is killed just after it has made one forgets the messages that it confirmed, and the queue
 * never works again. So nothing is stored in it until the broker has saved it, and `mark` stands for that time.
 * Whoever finds the mark makes the queue anew.
 */
export async function makeDurably(call: Call, { name, options }: Queue, mark: string): Promise<void> {
  const status = await call((channel) => statusOf(channel, name));
  const isUnfinished =
    status !== 'used' && (await call((channel) => channel.checkExchange(mark)).catch(exceptNotFound));
  const isNew = isUnfinished || status === 'missing';
  await call(async (channel) => {
    if (isUnfinished) await channel.deleteQueue(name);
    if (isNew) await channel.assertExchange(mark, 'fanout', { durable: true });
    await channel.assertQueue(name, options);
  });
  if (isNew) await delay(SAVE_MS, undefined, { ref: false });
  await call((channel) => channel.deleteExchange(mark));
}

/** A queue whose node is down has the same reply code as a missing one. It may have messages, so it must get no mark. */
function statusOf(channel: Channel, queue: string): Promise<'used' | 'idle' | 'missing' | 'down'> {
  return channel.checkQueue(queue).then(
    ({ messageCount, consumerCount }) => (messageCount + consumerCount > 0 ? 'used' : 'idle'),
    (error: Error) => {
      exceptNotFound(error);
      return error.message.includes('NOT_FOUND - no queue') ? 'missing' : 'down';
    },
  );
}
