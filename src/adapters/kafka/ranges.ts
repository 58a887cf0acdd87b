/** The offsets from `from` up to, but not including, `until`. */
export type Range = readonly [from: number, until: number];

/** Ranges in rising order, which do not overlap. */
export type Ranges = readonly Range[];

export const EVERYTHING: Ranges = [[0, Infinity]];

/** The first offset at or after this one that the ranges hold, or else Infinity. */
export function firstFrom(ranges: Ranges, offset: number): number {
  for (const [from, until] of ranges) if (offset < until && from < until) return Math.max(from, offset);
  return Infinity;
}

export function intersect(some: Ranges, others: Ranges): Range[] {
  return some
    .flatMap(([a, b]) => others.map(([c, d]): Range => [Math.max(a, c), Math.min(b, d)]))
    .filter(([from, until]) => from < until);
}

export const sizeOf = (ranges: Ranges): number =>
  ranges.reduce((sum, [from, until]) => sum + until - from, 0);
