import type { Ranges } from '../ranges.js';

/**
 * A part of the main topic that belongs to a lane, because the lane was ordered while it was written. Each array
 * has an offset for each partition, and one that it lacks is 0. It is stored.
 */
export interface Stretch {
  readonly from: readonly number[];
  /** Absent while the lane is ordered, and for a moment after. */
  readonly until?: readonly number[];
}

export const isOpen = ({ until }: Stretch): boolean => until === undefined;

export const rangesOf = (stretches: readonly Stretch[], partition: number): Ranges =>
  stretches.map(({ from, until }) => [from[partition] ?? 0, until ? (until[partition] ?? 0) : Infinity]);

/** Adds a stretch with no end, unless the last has none. It overlaps no earlier one. */
export function opened(stretches: readonly Stretch[], from: readonly number[]): readonly Stretch[] {
  const last = stretches.at(-1);
  if (last && isOpen(last)) return stretches;
  return [
    ...stretches,
    { from: from.map((offset, partition) => Math.max(offset, last?.until?.[partition] ?? 0)) },
  ];
}

export const closed = (stretches: readonly Stretch[], until: readonly number[]): readonly Stretch[] =>
  stretches.map((stretch) => (isOpen(stretch) ? { ...stretch, until } : stretch));
