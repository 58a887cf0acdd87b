import { WildcardIndex } from '../../bus/routing/wildcard-index.js';
import { hashOf } from '../wire/hash.js';
import { isSameListener, type ListenerId } from '../wire/note.js';
import { isOpen, type Described, type KnownListener } from '../wire/record.js';

type Named = ListenerId & Pick<Described, 'formerly'>;

/** Whether a topic fits one of the patterns. Given a pattern as the topic, it says whether they take all that it does. */
export function fits(patterns: readonly string[], topic: string): boolean {
  if (patterns.includes(topic)) return true;
  const index = new WildcardIndex<true>();
  for (const pattern of patterns) if (pattern.includes('*')) index.add(pattern, true);
  return index.match(topic).length > 0;
}

/** Whether the two are one listener, under its present name or a former one. */
export const answersTo = (a: Named, b: Named): boolean =>
  isSameListener(a, b) ||
  (a.formerly?.some((id) => isSameListener(id, b)) ?? false) ||
  (b.formerly?.some((id) => isSameListener(id, a)) ?? false);

/** Whether a process's copy can take everything in the known listener's lane. */
export const covers = (copy: Described, known: Described): boolean =>
  answersTo(copy, known) && known.patterns.every((pattern) => fits(copy.patterns, pattern));

/** A listener has several entries after a rename or a change of patterns. Its events go to this one. */
export function entryOf(listeners: readonly KnownListener[], id: Named): KnownListener | undefined {
  const entries = listeners.filter((known) => answersTo(id, known));
  const open = entries.filter(isOpen);
  return open.find((known) => isSameListener(id, known)) ?? open[0] ?? entries[0];
}

/** What a note keeps of a list of namesakes, so that its reader can tell whether the list has changed. */
export const hashOfNamesakes = (namesakes: readonly Described[]): string =>
  namesakes.length < 2
    ? ''
    : hashOf(
        [...namesakes].sort((a, b) => a.index - b.index).map(({ index, patterns }) => [index, patterns]),
      );

/** The same for a process's own listeners, whose code tells even those with the same patterns apart. */
export const hashOfOwnNamesakes = (namesakes: readonly (Described & { fed: { code: string } })[]): string =>
  namesakes.length < 2 ? '' : `${hashOfNamesakes(namesakes)}:${hashOf(namesakes.map(({ fed }) => fed.code))}`;

/** A process that lacks the namesakes knows nothing of their code, so its hash agrees with any. */
export const isSameList = (written: string, own: string): boolean =>
  written === own || own.startsWith(`${written}:`);
