import { nextTurn } from '../../support/next-turn.js';
import type { Connection, Consumer, DeadLetterStore } from '../../bus/transport/transport.js';
import type { Entry, Exchange, Group } from './broker.js';

/** Timers and I/O get a turn after this many messages, as they would with a socket in between. */
const MESSAGES_PER_TURN = 1024;

function consumerOf(group: Group, signal: AbortSignal): Consumer {
  const held = new Set<Entry>();
  let stopped = false;
  let sinceTurn = 0;
  signal.addEventListener('abort', () => group.giveBack(held));
  return {
    async receive(max) {
      if (sinceTurn >= MESSAGES_PER_TURN) {
        sinceTurn = 0;
        await nextTurn();
      }
      // A member that finds nothing waits again at once, and so is ahead of the one that took it.
      while (group.isEmpty && !signal.aborted) await group.changed();
      if (stopped || signal.aborted) return [];
      return group.take(max).map((entry) => {
        held.add(entry);
        sinceTurn++;
        return {
          body: entry.body,
          attempt: entry.deliveries,
          ack: () => void held.delete(entry),
          requeue() {
            held.delete(entry);
            group.giveBack([entry]);
          },
        };
      });
    },
    stop: () => void (stopped = true),
  };
}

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

export function connect(exchange: Exchange, signal: AbortSignal): Connection {
  const encoder = new TextEncoder();
  return {
    send: async ({ body, onlyFor }) => exchange.publish(encoder.encode(body), onlyFor),
    consume: async (group) => consumerOf(exchange.join(group), signal),
    deadLetters: (group) => deadLettersOf(exchange, group),
    close: async () => {},
  };
}
