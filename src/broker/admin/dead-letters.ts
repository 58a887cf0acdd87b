import { aBoolean, aName, checkOptions, wholeNumber, type Rule, type Rules } from '../../support/check.js';
import { WildcardIndex } from '../../bus/routing/wildcard-index.js';
import { readLetter, type DeadLetter } from '../wire/letter.js';
import { groupOf, type Settings } from '../options.js';
import { Replay } from './replay.js';
import type { StoredLetter, Transport } from '../adapter.js';
import { withConnection } from '../connection/with-connection.js';

/** Which letters a call concerns. A letter must pass every part that is given. */
export interface DeadLetterFilter {
  /** Each is the `id` of an event, or the `letterId` of one letter. */
  ids?: readonly string[] | undefined;
  /** The event's CloudEvents `source`. */
  source?: string | undefined;
  /** A topic, or a pattern with `*`. */
  topic?: string | undefined;
  /** The name of the listener that failed. */
  listener?: string | undefined;
}

/**
 * The dead letters of the transport's group. Each call makes a connection of its own, and needs no bus.
 * `replay` and `discard` change nothing, and reject, if an id fits the events of several sources.
 */
export interface DeadLetters {
  /** Oldest first, after skipping `offset` of them. The default is all. */
  list(
    options?: DeadLetterFilter & { offset?: number | undefined; limit?: number | undefined },
  ): Promise<DeadLetter[]>;
  count(options?: DeadLetterFilter): Promise<number>;
  /**
   * Sends letters to this group alone, and removes them. Each goes to the listener that failed, unless
   * `allListeners` is set. One that holds no event stays. Resolves to the ids that were sent.
   */
  replay(options?: DeadLetterFilter & { allListeners?: boolean | undefined }): Promise<string[]>;
  /** Removes letters for good. It needs a filter. Resolves to the ids that were found. */
  discard(options: DeadLetterFilter): Promise<string[]>;
}

/** Returns false to end the reading. */
type Visit = (letter: DeadLetter, stored: StoredLetter & { remove(): unknown }, replay: Replay) => unknown;

const someIds: Rule = ['an array of ids', (value) => Array.isArray(value) && value.every(aName[1])];
const filterRules: Rules<DeadLetterFilter> = { ids: someIds, source: aName, topic: aName, listener: aName };

const selectsAll = ({ ids, source, topic, listener }: DeadLetterFilter): boolean =>
  !(ids ?? source ?? topic ?? listener);

function selector({ ids, source, topic, listener }: DeadLetterFilter): (letter: DeadLetter) => boolean {
  const wanted = new Set(ids);
  const topics = new WildcardIndex<true>();
  if (topic) topics.add(topic, true);
  return (letter) =>
    (!ids || wanted.has(letter.id) || wanted.has(letter.letterId)) &&
    (!source || letter.event?.source === source) &&
    (!topic || (letter.event !== undefined && topics.match(letter.event.topic).length > 0)) &&
    (!listener || letter.listener?.name === listener);
}

export function deadLettersOf(transport: Transport, settings: Settings): DeadLetters {
  function each(group: string, filter: DeadLetterFilter, visit: Visit): Promise<void> {
    const isSelected = selector(filter);
    return withConnection(transport, settings, async (connection, step) => {
      const store = connection.deadLetters(group);
      const replay = new Replay(connection, group);
      const letters = store.read()[Symbol.asyncIterator]();
      async function visitNext(): Promise<boolean> {
        const next = await letters.next();
        if (next.done) return false;
        const letter = readLetter(next.value);
        return !isSelected(letter) || (await visit(letter, next.value, replay)) !== false;
      }
      while (await step(visitNext));
      if (store.mustReadAll) while (!(await step(() => letters.next())).done);
      await step(async () => letters.return?.());
      await step(() => replay.finish());
    });
  }

  /** An id is unique only within its source. */
  async function refuseAmbiguity(call: string, group: string, filter: DeadLetterFilter): Promise<void> {
    if (!filter.ids || filter.source) return;
    const sources = new Map<string, Set<string | undefined>>(filter.ids.map((id) => [id, new Set()]));
    await each(group, filter, ({ id, event }) => sources.get(id)?.add(event?.source));
    for (const [id, found] of sources) {
      if (found.size < 2) continue;
      throw new RangeError(
        `${call}: the id ${JSON.stringify(id)} fits events of the sources ${JSON.stringify([...found])}. ` +
          'Give the source too',
      );
    }
  }

  /** Removes each selected letter for which `before` gives true. */
  async function take(
    call: string,
    filter: DeadLetterFilter,
    before: (...visited: Parameters<Visit>) => Promise<boolean> | boolean,
  ): Promise<string[]> {
    const group = groupOf(call, settings);
    await refuseAmbiguity(call, group, filter);
    const asked = new Set(filter.ids);
    const taken: string[] = [];
    await each(group, filter, async (letter, stored, replay) => {
      if (!(await before(letter, stored, replay))) return;
      await stored.remove();
      taken.push(asked.has(letter.letterId) ? letter.letterId : letter.id);
    });
    return taken;
  }

  return {
    async list(options = {}) {
      const call = 'deadLetters.list';
      checkOptions(call, options, { ...filterRules, offset: wholeNumber(0), limit: wholeNumber(1) });
      const { offset = 0, limit = Infinity } = options;
      const letters: DeadLetter[] = [];
      let seen = 0;
      await each(
        groupOf(call, settings),
        options,
        (letter) => seen++ < offset || letters.push(letter) < limit,
      );
      return letters;
    },

    async count(options = {}) {
      const call = 'deadLetters.count';
      checkOptions(call, options, filterRules);
      const group = groupOf(call, settings);
      if (selectsAll(options)) {
        const known = await withConnection(transport, settings, (connection, step) =>
          step(async () => connection.deadLetters(group).count?.()),
        );
        if (known !== undefined) return known;
      }
      let count = 0;
      await each(group, options, () => count++);
      return count;
    },

    async replay(options = {}) {
      checkOptions('deadLetters.replay', options, { ...filterRules, allListeners: aBoolean });
      return take('deadLetters.replay', options, async (letter, stored, replay) => {
        if (letter.event) await replay.send(stored, options.allListeners ?? false);
        return letter.event !== undefined;
      });
    },

    async discard(options) {
      checkOptions('deadLetters.discard', options, filterRules);
      if (selectsAll(options)) throw new TypeError('deadLetters.discard: ids is required, or another filter');
      return take('deadLetters.discard', options, () => true);
    },
  };
}
