import { asyncScheduler, type SchedulerLike } from 'rxjs';
import type { Connection, ConnectionContext, DeadLetterStore, Lanes } from '../../broker/adapter.js';
import type { Exchange } from './broker.js';
import { consumerOf } from './consumer.js';

function deadLettersOf(exchange: Exchange, group: string): DeadLetterStore {
  return {
    add: async (letter) => void exchange.join(group).deadLetters.add(letter),
    async *read() {
      const letters = exchange.find(group)?.deadLetters ?? new Set();
      for (const letter of Array.from(letters))
        yield { ...letter, remove: () => void letters.delete(letter) };
    },
  };
}

function lanesOf(exchange: Exchange, group: string, scheduler: SchedulerLike): Lanes {
  return {
    read: async () => exchange.find(group)?.state ?? { record: undefined, members: [] },
    save: async (record) => exchange.join(group).save(record),
    add: async (lane, message) => exchange.join(group).lane(lane).add(message, message.line, scheduler.now()),
    depth: async (lane) =>
      exchange.find(group)?.lanes.get(lane)?.depth(scheduler.now()) ?? { waiting: 0, unacknowledged: 0 },
    remove: async (lane) => exchange.find(group)?.lanes.delete(lane),
  };
}

export function connect(
  exchange: Exchange,
  { signal, scheduler = asyncScheduler }: ConnectionContext,
): Connection {
  const encoder = new TextEncoder();
  return {
    send: async ({ body, key }) => exchange.publish({ body: encoder.encode(body), key }, scheduler.now()),
    consume: async (group, _prefetch, context) =>
      consumerOf(exchange.join(group), context, signal, scheduler),
    deadLetters: (group) => deadLettersOf(exchange, group),
    lanes: (group) => lanesOf(exchange, group, scheduler),
    async depth(group) {
      const { queue, deadLetters } = exchange.get(group);
      return { ...queue.depth(scheduler.now()), deadLetters: deadLetters.size };
    },
    declareGroup: async (group) => exchange.join(group),
    deleteGroup: async (group) => exchange.delete(group),
    close: async () => {},
  };
}
