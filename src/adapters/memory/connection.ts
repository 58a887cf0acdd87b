import { asyncScheduler } from 'rxjs';
import type { Connection, ConnectionContext, DeadLetterStore } from '../../broker/transport.js';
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

export function connect(
  exchange: Exchange,
  { signal, scheduler = asyncScheduler }: ConnectionContext,
): Connection {
  const encoder = new TextEncoder();
  return {
    send: async ({ body, onlyFor }) => exchange.publish(encoder.encode(body), onlyFor, scheduler.now()),
    consume: async (group) => consumerOf(exchange.join(group), signal, scheduler),
    deadLetters: (group) => deadLettersOf(exchange, group),
    postpone: async (group, message, delayMs) => exchange.join(group).add(message, scheduler.now(), delayMs),
    depth: async (group) => exchange.get(group).depth(scheduler.now()),
    declareGroup: async (group) => exchange.join(group),
    deleteGroup: async (group) => exchange.delete(group),
    close: async () => {},
  };
}
