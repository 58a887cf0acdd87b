import type * as FastCheck from 'fast-check';
import type { AnyEvents, EventInput } from '../../bus/events.js';
import { aName, check, isObject } from '../../support/check.js';
import type { CheckDeliveryOptions } from './check-options.js';

export type Input = EventInput<AnyEvents>;

/** All that decides one run. Each part shrinks toward its calmest value. */
export interface Case {
  readonly slots: number;
  /** Picks each move, and repeats when it runs out. With none, all is published and then ends in order. */
  readonly choices: readonly number[];
  /** Positions in `events`, which wrap around. */
  readonly duplicates: readonly number[];
  /** Counted from 0, in the order in which steps end. */
  readonly failingSteps: readonly number[];
  readonly saturation: { readonly fromMove: number; readonly moves: number } | null;
  readonly events: readonly Input[];
}

function checked(events: unknown): Input[] {
  check('checkDelivery', 'each value of events', events, ['an array of { topic, data }', Array.isArray]);
  for (const event of events as unknown[]) {
    check('checkDelivery', 'each event', event, ['{ topic, data }', isObject]);
    check('checkDelivery', "each event's topic", (event as Input).topic, aName);
  }
  return events as Input[];
}

export function anyCase(
  fc: typeof FastCheck,
  { events, slots = [1, 2, 3, 50], faults = {} }: CheckDeliveryOptions,
): FastCheck.Arbitrary<Case> {
  // Mostly early, so that short runs are hit too.
  const position = fc.oneof({ withCrossShrink: true }, fc.nat(3), fc.nat(15), fc.nat(63));
  const positions = (most: boolean | number = 0): FastCheck.Arbitrary<number[]> =>
    fc.array(position, { maxLength: most === true ? 2 : Number(most), size: 'max' });
  return fc.record({
    slots: fc.nat(slots.length - 1).map((index) => slots[index]!),
    choices: fc.array(fc.oneof({ withCrossShrink: true }, fc.constant(0), fc.nat(59), fc.nat(59)), {
      maxLength: 40,
      size: 'max',
    }),
    duplicates: positions(faults.duplicates),
    failingSteps: positions(faults.failingSteps),
    saturation: faults.saturation
      ? fc.option(fc.record({ fromMove: position, moves: position }))
      : fc.constant(null),
    // Last, because fast-check 4.11 loses the members after a cloneable one when it shrinks.
    events: (events as FastCheck.Arbitrary<unknown>).map(checked),
  });
}

/** Publish up to three events, and then make one move out of turn. */
const SHORT_CHOICES = [[], [0], [0, 0], [0, 0, 0]].flatMap((start) =>
  [1, 2, 3].map((pick) => [...start, pick]),
);

/**
 * The ways to try a case while shrinking. Choices are positions, so without one event they mean other
 * moves, and a race that is still there can pass. So changed events get some more interleavings.
 */
export function variantsOf(plan: Case, smallest: Case | undefined): Case[] {
  if (!smallest || plan.events === smallest.events) return [plan];
  const more = plan.events.length < smallest.events.length ? SHORT_CHOICES : [];
  return [...new Set([smallest.choices, plan.choices, ...more])].map((choices) => ({ ...plan, choices }));
}
