import type { Channel, Message } from 'amqplib';
import type { DeadLetterStore } from '../../../broker/adapter.js';
import type { Group } from './group.js';
import { readMessage } from '../amqp/message.js';

const PAGE = 100;
/** How long to wait for a letter that was counted, since it may have expired or gone to another program. */
const PATIENCE_MS = 5000;

async function takePage(channel: Channel, queue: string, size: number): Promise<Message[]> {
  const page: Message[] = [];
  let end!: () => void;
  const ended = new Promise<void>((resolve) => (end = resolve));
  await channel.prefetch(size);
  const { consumerTag } = await channel.consume(queue, (letter) => {
    if (!letter || page.push(letter) === size) end();
  });
  const timer = setTimeout(end, PATIENCE_MS).unref();
  await ended;
  clearTimeout(timer);
  await channel.cancel(consumerTag);
  return page;
}

/**
 * A queue cannot be browsed, and under a `delivery-limit` policy a letter that is put back a few times is
 * dropped. So each letter is taken, and replaced by a copy at the end. A whole turn keeps their order.
 */
async function* turn({ queues, topology }: Group): ReturnType<DeadLetterStore['read']> {
  const queue = topology.deadLetters;
  // Two readers would each see a part.
  const unlock = await queues.lock(queue);
  const channel = await queues.openChannel();
  /** Those that could not be copied, as when the queue is full. They go back when the channel closes. */
  const uncopied = new Set<Message>();

  for (let unread = (await queues.length(queue)) ?? 0; unread > 0; unread -= PAGE) {
    const page = await takePage(channel, queue.name, Math.min(unread, PAGE));
    if (page.length === 0) break;
    const kept = new Set(page);
    for (const letter of page) {
      const { body, headers, note = '' } = readMessage(letter);
      yield { body, headers, note, remove: () => void kept.delete(letter) };
    }
    await Promise.all(
      Array.from(kept, (letter) => queues.send(queue, readMessage(letter)).catch(() => uncopied.add(letter))),
    );
    // A closing channel drops the last of many single acknowledgements, so one for all is preferred.
    if (uncopied.size === 0) channel.ackAll();
    else for (const letter of page) if (!uncopied.has(letter)) channel.ack(letter);
  }
  await channel.close();
  await unlock();
}

export function deadLetterQueue(group: Group): DeadLetterStore {
  const { queues, topology } = group;
  return {
    add: (letter) => queues.send(topology.deadLetters, letter),
    count: async () => (await queues.length(topology.deadLetters)) ?? 0,
    read: () => turn(group),
    mustReadAll: true,
  };
}
