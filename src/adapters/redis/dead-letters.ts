import type { DeadLetterStore } from '../../broker/adapter.js';
import { readFields, writeFields, type Entry } from './entry.js';
import type { Group } from './group.js';

const PAGE = 100;

/** A group's dead letters are a stream of their own, which nothing trims. */
export function deadLetterStream(group: Group): DeadLetterStore {
  const key = group.key('dead-letters');
  return {
    add: (letter) => group.call('xadd', key, '*', ...writeFields(letter)),

    count: () => group.call('xlen', key),

    async *read() {
      const [newest] = await group.call<Entry[]>('xrevrange', key, '+', '-', 'COUNT', 1);
      if (!newest) return;
      for (let from = '-'; ;) {
        const page = await group.call<Entry[]>('xrange', key, from, newest[0], 'COUNT', PAGE);
        for (const [id, fields] of page) {
          from = `(${id.toString()}`;
          const { body, headers, note = '' } = readFields(fields);
          yield { body, headers, note, remove: () => group.call('xdel', key, id) };
        }
        if (page.length < PAGE) return;
      }
    },
  };
}
