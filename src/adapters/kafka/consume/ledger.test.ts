import fc from 'fast-check';
import { expect, it } from 'vitest';
import { readBookmark, writeBookmark } from '../bookmark.js';
import { EVERYTHING, firstFrom, type Ranges } from '../ranges.js';
import { Ledger } from './ledger.js';

const place = { topic: 'events', partition: 0 };
const stored = (unfinished: Ranges) =>
  readBookmark({ ...place, ...writeBookmark({ unfinished, readers: 0, suspects: [] }) }).unfinished;
const holds = (ranges: Ranges, offset: number) => firstFrom(ranges, offset) === offset;

it('gives each next reader exactly the messages that no earlier one finished', () => {
  const offsets = fc.uniqueArray(fc.nat(80), { maxLength: 40 }).map((all) => all.toSorted((a, b) => a - b));
  const reader = fc.record({ reads: fc.nat(40), finishes: fc.array(fc.nat(40), { maxLength: 30 }) });
  fc.assert(
    fc.property(offsets, fc.array(reader), (offsets, readers) => {
      let bookmark = EVERYTHING;
      let left = offsets;
      for (const { reads, finishes } of readers) {
        const ledger = new Ledger(bookmark);
        const read = left.slice(0, reads);
        const finish = read.map((offset) => ledger.open(offset));
        for (const index of finishes) finish[index]?.();
        left = left.filter((offset) => !finishes.includes(read.indexOf(offset)));
        bookmark = stored(ledger.unfinished);
        expect(offsets.filter((offset) => holds(bookmark, offset))).toEqual(left);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

it('keeps 1,000 unfinished messages that are scattered among a million', () => {
  const unfinished: Ranges = Array.from({ length: 1001 }, (_, n) => [
    n * 1000,
    n < 1000 ? n * 1000 + 1 : Infinity,
  ]);
  expect(stored(unfinished)).toEqual(unfinished);
});

it('repeats messages, and skips none, when their list does not fit in a commit', () => {
  const unfinished: Ranges = Array.from({ length: 5001 }, (_, n) => [
    n * 10,
    n < 5000 ? n * 10 + 2 : Infinity,
  ]);
  const suspects = Array.from({ length: 50 }, (_, n) => [`${n}`.padStart(32, 'f'), 5] as const);
  const commit = { ...place, ...writeBookmark({ unfinished, readers: 3, suspects }) };
  const read = readBookmark(commit);
  expect(commit.metadata!.length).toBeLessThanOrEqual(4096);
  expect(read).toMatchObject({ readers: 3, suspects });
  expect(read.unfinished.length).toBeGreaterThan(400);
  expect(unfinished.filter(([from]) => !holds(read.unfinished, from + 1))).toEqual([]);
});

it('reads the stored form of a bookmark', () => {
  const metadata = '{"readers":1,"suspects":[],"finished":"4.3+2"}';
  expect(readBookmark({ ...place, offset: 10, metadata }).unfinished).toEqual([
    [10, 11],
    [15, 18],
    [20, Infinity],
  ]);
});

it.for(['', 'null', 'by hand', '{"finished":"4.-1"}', '{"finished":7,"readers":"x","suspects":[1]}'])(
  'takes only the offset from a commit with the text %j',
  (metadata) => {
    const bookmark = { unfinished: [[10, Infinity]], readers: 0, suspects: [] };
    expect(readBookmark({ ...place, offset: 10, metadata })).toEqual(bookmark);
  },
);
