import fc from 'fast-check';
import * as rxOperators from 'rxjs/operators';
import { describe, expect, it } from 'vitest';
import { inFlow, plainly, throughShutdown, timelines } from '../../../test/flows/play.js';
import { names, rowsFor, SILENT } from '../../../test/flows/rows.js';

it('has a row for every pipeable operator that RxJS exports', () => {
  const covered = new Set(names.map((name) => name.split(',')[0]));
  const exported = Object.entries(rxOperators).flatMap(([name, value]) =>
    typeof value === 'function' ? name : [],
  );
  expect(exported.length).toBeGreaterThan(100);
  // The root has one name of its own.
  expect([...exported, 'onErrorResumeNextWith'].filter((name) => !covered.has(name))).toEqual([]);
});

describe.each(names)('%s in a flow', (name) => {
  const row = (clock, f) => rowsFor(clock, f)[name]!;
  const options = { seed: 1, numRuns: 16 };

  it('emits what RxJS emits, and holds each event until its values are handled and no longer', () => {
    const property = fc.property(timelines, (timeline) => {
      const { out, early, errors, warnings, bus } = inFlow(row, timeline);
      expect(out).toEqual(plainly(row, timeline));
      expect({ errors, backlog: bus.stats().backlog }).toEqual({ errors: [], backlog: 0 });
      if (!SILENT.includes(name)) expect({ early, warnings }).toEqual({ early: [], warnings: [] });
    });
    fc.assert(property, options);
  });

  it('is drained by a shutdown, which hands no value out twice', async () => {
    const property = fc.asyncProperty(timelines, async (timeline) => {
      const { isOver, early, errors } = await throughShutdown(row, timeline);
      expect({ isOver, errors }).toEqual({ isOver: true, errors: [] });
      if (!SILENT.includes(name)) expect(early).toEqual([]);
    });
    await fc.assert(property, { ...options, numRuns: 6 });
  });

  it('loses one event to an error, which is that event', () => {
    const property = fc.property(timelines, fc.nat(), (timeline, pick) => {
      const bad = pick % timeline.events.length;
      const { outcomes, errors, threw, boom, early, bus } = inFlow(row, timeline, bad);
      const failed = [...outcomes].filter(([, outcome]) => outcome === 'failed').map(([id]) => id);
      expect({ failed, errors, backlog: bus.stats().backlog }).toEqual({
        failed: threw ? [bad] : [],
        errors: threw ? [boom] : [],
        backlog: 0,
      });
      if (!SILENT.includes(name)) expect(early).toEqual([]);
    });
    fc.assert(property, options);
  });
});
