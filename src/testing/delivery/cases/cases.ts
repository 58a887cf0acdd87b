import type * as FastCheck from 'fast-check';
import type { AnyEvents, EventInput } from '../../../bus/events.js';
import { publishRules } from '../../../bus/options.js';
import { optionsOf } from '../../../bus/publishing/item.js';
import { aName, check, checkOptions } from '../../../support/check.js';
import type { CheckDeliveryOptions, Faults } from '../options.js';

export type Input = EventInput<AnyEvents>;

/**
 * Every check has these, since choices alone seldom put one thing off for long. A slow move waits until no other is
 * left. A late event waits for the slow ones too, and for some timers.
 */
const DELAYS = ['lateEvent', 'slowMove'] as const;

export interface Fault {
  readonly kind: keyof Faults | (typeof DELAYS)[number];
  /** From 0: which event is late or arrives again, which step fails, or else before which move it happens. */
  readonly at: number;
  /** Decides the rest: which worker it hits, how long it lasts, or whether the event is a handler's. */
  readonly pick: number;
}

/** How the events of a run fare. The calmest has the first slot limit, and zeros or nothing for the rest. */
export interface Schedule {
  readonly slots: number;
  /** Picks each move, and repeats when it runs out. With none, all is published and then ends in order. */
  readonly choices: readonly number[];
  readonly faults: readonly Fault[];
  /** The most messages that one of several workers takes at once. */
  readonly batch: number;
}

/** All that decides one run. */
export interface Case {
  readonly schedule: Schedule;
  readonly events: readonly Input[];
}

export const isDelay = ({ kind }: Fault): boolean => DELAYS.some((delay) => delay === kind);

export const slotLimitsOf = ({ slots = [1, 2, 3, 50] }: CheckDeliveryOptions): readonly number[] => slots;

function checked(events: unknown): Input[] {
  check('checkDelivery', 'each value of events', events, ['an array of { topic, data }', Array.isArray]);
  for (const event of events as Input[]) {
    checkOptions('checkDelivery events', optionsOf('checkDelivery', 'each event', event), publishRules);
    check('checkDelivery', "each event's topic", event.topic, aName);
  }
  return events as Input[];
}

function mostOf(kind: Fault['kind'], { faults = {}, workers = 1, nextSetup }: CheckDeliveryOptions): number {
  const given = kind === 'lateEvent' ? 1 : kind === 'slowMove' || faults[kind];
  if (given !== true) return Number(given ?? 0);
  if (kind === 'saturation') return 1;
  return kind === 'restarts' && nextSetup ? Math.max(2, workers) : 2;
}

export function anySchedule(
  fc: typeof FastCheck,
  options: CheckDeliveryOptions,
): FastCheck.Arbitrary<Schedule> {
  // Mostly early, so that short runs are hit too.
  const position = fc.oneof(fc.nat(3), fc.nat(15), fc.nat(63));
  const kinds = [...DELAYS, ...(Object.keys(options.faults ?? {}) as (keyof Faults)[]).sort()];
  const faults = kinds.map((kind) =>
    fc.array(fc.record({ kind: fc.constant(kind), at: position, pick: position }), {
      maxLength: mostOf(kind, options),
      size: 'max',
    }),
  );
  return fc.record({
    slots: fc.constantFrom(...slotLimitsOf(options)),
    choices: fc.array(fc.oneof(fc.constant(0), fc.nat(59), fc.nat(59)), { maxLength: 40, size: 'max' }),
    faults: fc.tuple(...faults).map((lists) => lists.flat()),
    batch: fc.constantFrom(1, 2, Infinity),
  });
}

export function anyCase(fc: typeof FastCheck, options: CheckDeliveryOptions): FastCheck.Arbitrary<Case> {
  return fc.record({
    schedule: fc.noShrink(anySchedule(fc, options)),
    // Last, because fast-check 4.11 loses the members after a cloneable one when it shrinks.
    events: (options.events as FastCheck.Arbitrary<unknown>).map(checked),
  });
}
