// Every change that a process makes to the group's list of listeners. Each function edits the roster that it
// is given, and does nothing if the roster already agrees, so all processes can apply them at any time.
import { areNamesakes, idOf, isSameListener } from '../wire/note.js';
import { isOpen, type Described, type KnownListener, type Roster } from '../wire/record.js';
import { answersTo, covers, entryOf, fits } from './matching.js';

/** An operator should be able to tell from a queue's or a topic's name whose lane it is. */
function newLane(roster: Roster, name: string): string {
  const words = name.toLowerCase().match(/[a-z0-9]+/g) ?? ['listener'];
  return `${words.join('-').slice(0, 32)}-${++roster.serial}`;
}

export function addEntry(roster: Roster, listener: Described): KnownListener {
  const { patterns, formerly } = listener;
  const known = { ...idOf(listener), patterns, formerly, lane: newLane(roster, listener.name) };
  roster.listeners.push(known);
  return known;
}

export function endEntry(known: KnownListener, now: number): void {
  known.endedAt = now;
  known.absentMs = undefined;
}

/** A former name stays for as long as the code gives it, so that the old version can still serve the lane. */
function takeName(known: KnownListener, copy: Described, live: readonly Described[]): void {
  if (copy.formerly?.some((id) => isSameListener(id, known))) Object.assign(known, idOf(copy));
  if (!isSameListener(known, copy)) return;
  known.formerly =
    copy.formerly ?? live.find((other) => other.formerly && isSameListener(other, copy))?.formerly;
}

/** The entry takes every pattern that a live copy has, as long as one copy can read all of its lane. */
function takePatterns(
  roster: Roster,
  known: KnownListener,
  copy: Described,
  live: readonly Described[],
  now: number,
): void {
  const others = roster.listeners.filter(
    (other) => other !== known && isOpen(other) && answersTo(copy, other),
  );
  if (covers(copy, known)) for (const other of others) if (covers(copy, other)) endEntry(other, now);
  const listed = [known, ...others.filter(isOpen)].flatMap(({ patterns }) => patterns);
  known.patterns = [...known.patterns, ...copy.patterns.filter((pattern) => !fits(listed, pattern))];
  if (live.some((other) => covers(other, known))) return;
  // The patterns that this copy lacks become a listener of their own, which is absent unless a process has them.
  addEntry(roster, { ...known, patterns: known.patterns.filter((pattern) => !fits(copy.patterns, pattern)) });
  known.patterns = copy.patterns;
}

/**
 * Makes a listener of this process known.
 * @param live The copies that all live processes have, this one's included.
 */
export function enrol(roster: Roster, copy: Described, live: readonly Described[], now: number): void {
  const known = entryOf(roster.listeners, copy) ?? addEntry(roster, copy);
  if (!isOpen(known)) Object.assign(known, { endedAt: undefined, patterns: copy.patterns });
  takeName(known, copy, live);
  takePatterns(roster, known, copy, live, now);
  known.ordered = live.some((other) => other.ordered && answersTo(other, known)) || undefined;
}

/** Ends the entries of a listener that was removed by choice, unless another process still has it. */
export function retire(roster: Roster, copy: Described, live: readonly Described[], now: number): void {
  for (const known of roster.listeners) {
    if (isOpen(known) && covers(copy, known) && !live.some((other) => answersTo(other, known)))
      endEntry(known, now);
  }
}

/**
 * Whether a deploy has shortened a list of namesakes, so that nobody will come for this entry. The listener
 * that had its index may well be there still, further up the list.
 */
export const isSpareNamesake = (
  known: KnownListener,
  own: readonly Described[],
  live: readonly Described[],
): boolean => own.some((copy) => areNamesakes(copy, known)) && !live.some((copy) => answersTo(copy, known));
