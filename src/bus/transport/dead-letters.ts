import { asyncScheduler } from 'rxjs';
import { aName, checkOptions, wholeNumber, type Rule } from '../../support/check.js';
import { readLetter, type DeadLetter } from './letter.js';
import { groupOf, type Settings } from './options.js';
import { Session } from './session.js';
import type { Connection, Transport } from './transport.js';

/** The dead letters of the transport's group. Each call makes a connection of its own, and needs no bus. */
export interface DeadLetters {
  /** Oldest first. The default is all of them. */
  list(options?: { limit?: number }): Promise<DeadLetter[]>;
  /**
   * Sends the letters with these ids, or else all, to this group alone, and removes them. One that holds
   * no event stays. Resolves to the ids that were sent.
   */
  replay(options?: { ids?: readonly string[] }): Promise<string[]>;
  /** Removes letters for good. Resolves to the ids that were found. */
  discard(options: { ids: readonly string[] }): Promise<string[]>;
}

interface Visit {
  readonly letter: DeadLetter;
  readonly remove: () => Promise<unknown> | void;
  readonly connection: Connection;
}

const someIds: Rule = ['an array of ids', (value) => Array.isArray(value) && value.every(aName[1])];

export function deadLettersOf(transport: Transport, settings: Settings): DeadLetters {
  /** Visits each letter until `visit` returns false. A broker that stops answering ends it. */
  async function each(call: string, visit: (visit: Visit) => Promise<boolean> | boolean): Promise<void> {
    const group = groupOf(call, settings);
    const { connectTimeoutMs } = settings;
    const session = new Session(transport, { scheduler: asyncScheduler, warn: () => {} });
    try {
      await session.open(connectTimeoutMs);
      const { connection } = session;
      const letters = connection.deadLetters(group).read()[Symbol.asyncIterator]();
      const step = async (): Promise<boolean> => {
        const next = await letters.next();
        if (next.done) return false;
        return visit({ letter: readLetter(next.value), remove: () => next.value.remove(), connection });
      };
      while (await session.within(connectTimeoutMs, step));
      await session.within(connectTimeoutMs, async () => letters.return?.());
    } finally {
      await session.close();
    }
  }

  async function take(call: string, ids: readonly string[] | undefined, resend: boolean): Promise<string[]> {
    const wanted = ids && new Set(ids);
    const taken: string[] = [];
    await each(call, async ({ letter, remove, connection }) => {
      if ((wanted && !wanted.has(letter.id)) || (resend && !letter.event)) return true;
      if (resend) {
        const body = new TextDecoder().decode(letter.body);
        await connection.send({ body, key: letter.key, onlyFor: groupOf(call, settings) });
      }
      await remove();
      taken.push(letter.id);
      return true;
    });
    return taken;
  }

  return {
    async list(options = {}) {
      checkOptions('deadLetters.list', options, { limit: wholeNumber(1) });
      const letters: DeadLetter[] = [];
      await each('deadLetters.list', ({ letter }) => letters.push(letter) < (options.limit ?? Infinity));
      return letters;
    },

    async replay(options = {}) {
      checkOptions('deadLetters.replay', options, { ids: someIds });
      return take('deadLetters.replay', options.ids, true);
    },

    async discard(options) {
      checkOptions('deadLetters.discard', options, { ids: someIds });
      if (!options.ids) throw new TypeError('deadLetters.discard: ids is required');
      return take('deadLetters.discard', options.ids, false);
    },
  };
}
