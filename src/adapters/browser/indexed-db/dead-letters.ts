import type { DeadLetterStore, StoredLetter } from '../../../broker/adapter.js';
import { DEAD_LETTERS, keyOf, NO_LINE, type Database } from './database.js';
import { append, declareGroup, findGroup, laneRange } from './rows.js';

const LETTERS_PER_READ = 100;

export function deadLettersOf(
  database: Database,
  name: string,
): Required<Omit<DeadLetterStore, 'mustReadAll'>> {
  return {
    add: (message) =>
      database.write(async (tx) => {
        await append(tx, await declareGroup(tx, name), [{ lane: DEAD_LETTERS, line: NO_LINE, message }]);
      }),

    async *read() {
      const group = await database.read((tx) => findGroup(tx, name));
      for (let after = 0; group;) {
        const range = laneRange(group.id, DEAD_LETTERS, after);
        const entries = await database.read((tx) =>
          tx.objectStore('entries').getAll(range, LETTERS_PER_READ),
        );
        for (const entry of entries) {
          if (entry.id > group.lastEntry) return;
          after = entry.id;
          yield {
            ...(entry.message as StoredLetter),
            remove: () => database.write((tx) => tx.objectStore('entries').delete(keyOf(entry))),
          };
        }
        if (entries.length < LETTERS_PER_READ) return;
      }
    },

    count: () =>
      database.read(async (tx) => {
        const group = await findGroup(tx, name);
        return group ? tx.objectStore('entries').count(laneRange(group.id, DEAD_LETTERS)) : 0;
      }),
  };
}
