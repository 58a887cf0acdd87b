// Any two operators in a row, from a new seed. The quick tests try each one alone.
import fc from 'fast-check';
import { map, retry } from 'rxjs';
import { expect, it } from 'vitest';
import { trialFromEnvironment } from '../../properties/claim.js';
import { idsIn, inFlow, plainly, throughShutdown, timelines } from './play.js';
import { names, rowsFor, SILENT } from './rows.js';

/** These fail or subscribe again when their source ends, which a Subject does once and a flow's source never does. */
const ENDS_DIFFERENTLY = /^(single|repeat|throwIfEmpty|timeout$)/;
const anyName = fc.noBias(
  fc.constantFrom(...names.filter((name) => !SILENT.includes(name) && !ENDS_DIFFERENTLY.test(name))),
);

/** Gives any value the fields that a row reads. */
const reshape = map((value) => {
  const ids = idsIn(value);
  return { ms: 1 + ((7 * ids.reduce((sum, id) => sum + id, 3)) % 19), key: (ids[0] ?? 0) % 3, value };
});
const pair = (first, second) => (clock, f) => [
  ...rowsFor(clock, f)[first]!,
  reshape,
  ...rowsFor(clock, f)[second]!,
];

const options = { ...trialFromEnvironment(), numRuns: 10_000 };
const timeout = 600_000;

it('emit what RxJS emits, and hold each event until its values are handled', { timeout }, () => {
  const property = fc.property(anyName, anyName, timelines, (first, second, timeline) => {
    const { out, early, errors } = inFlow(pair(first, second), timeline);
    expect({ out, early, errors }).toEqual({
      out: plainly(pair(first, second), timeline),
      early: [],
      errors: [],
    });
  });
  fc.assert(property, options);
});

it('let no event go early after an error, whether or not a retry gets it', { timeout }, () => {
  const cases = [anyName, anyName, timelines, fc.nat(), fc.boolean()] as const;
  const property = fc.property(...cases, (first, second, timeline, pick, retries) => {
    const pipeFor = (clock, f) => [...pair(first, second)(clock, f), ...(retries ? [retry()] : [])];
    const { early, bus } = inFlow(pipeFor, timeline, pick % timeline.events.length);
    expect(early).toEqual([]);
    if (bus.listeners().length === 0) expect(bus.stats().backlog).toBe(0);
  });
  fc.assert(property, options);
});

it('are drained by a shutdown, which hands no value out twice', { timeout }, async () => {
  const property = fc.asyncProperty(anyName, anyName, timelines, async (first, second, timeline) => {
    const { isOver, early, errors } = await throughShutdown(pair(first, second), timeline);
    expect({ isOver, early, errors }).toEqual({ isOver: true, early: [], errors: [] });
  });
  await fc.assert(property, options);
});
