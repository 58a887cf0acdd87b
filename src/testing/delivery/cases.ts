import type * as FastCheck from 'fast-check';
import type { AnyEvents, EventInput } from '../../bus/events.js';
import { aName, check, isObject } from '../../support/check.js';
import type { CheckDeliveryOptions } from './check-options.js';

export type Input = EventInput<AnyEvents> & { extensions?: Record<string, string> };

export interface Duplicate {
  /** Whether it repeats an event that the code under test publishes, and not one of `events`. */
  readonly caused: boolean;
  /** Among those. It wraps around. */
  readonly position: number;
}

/** All that decides one run. Each part shrinks toward its calmest value. */
export interface Case {
  readonly slots: number;
  /** Picks each move, and repeats when it runs out. With none, all is published and then ends in order. */
  readonly choices: readonly number[];
  readonly duplicates: readonly Duplicate[];
  /** Counted from 0, in the order in which steps end. */
  readonly failingSteps: readonly number[];
  /** The moves before which these happen. */
  readonly disconnections: readonly number[];
  readonly crashes: readonly number[];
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
  const some = <T>(item: FastCheck.Arbitrary<T>, most: boolean | number = 0): FastCheck.Arbitrary<T[]> =>
    fc.array(item, { maxLength: most === true ? 2 : Number(most), size: 'max' });
  // A constant draws no random number, so a seed keeps its cases when these faults are off.
  const outages = (most: boolean | number | undefined): FastCheck.Arbitrary<number[]> =>
    most ? some(position, most) : fc.constant([]);
  return fc.record({
    slots: fc.nat(slots.length - 1).map((index) => slots[index]!),
    choices: fc.array(fc.oneof({ withCrossShrink: true }, fc.constant(0), fc.nat(59), fc.nat(59)), {
      maxLength: 40,
      size: 'max',
    }),
    duplicates: some(fc.record({ caused: fc.boolean(), position }), faults.duplicates),
    failingSteps: some(position, faults.failingSteps),
    disconnections: outages(faults.redelivery),
    crashes: outages(faults.crashes),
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

const EARLY_MOVES = [1, 2, 3, 4, 5, 6, 7, 8];

/** The case with no choices, and just one of its outages at each early move. */
const earlyOutages = (plan: Case): Case[] =>
  (['crashes', 'disconnections'] as const)
    .filter((kind) => plan[kind].length > 0)
    .flatMap((kind) =>
      EARLY_MOVES.map((move) => ({ ...plan, choices: [], crashes: [], disconnections: [], [kind]: [move] })),
    );

/**
 * The ways to try a case while shrinking. Choices and outages are positions, so without one event they mean other
 * moves, and a race that is still there can pass. So changed events get some more interleavings.
 */
export function variantsOf(plan: Case, smallest: Case | undefined): Case[] {
  if (!smallest || plan.events === smallest.events) return [plan];
  const isShorter = plan.events.length < smallest.events.length;
  const interleavings = new Set([smallest.choices, plan.choices, ...(isShorter ? SHORT_CHOICES : [])]);
  return [
    ...Array.from(interleavings, (choices) => ({ ...plan, choices })),
    ...(isShorter ? earlyOutages(plan) : []),
  ];
}
