// The schedules that are worth trying in place of one that fails.
import { isDelay, type Fault, type Schedule } from './cases.js';

const EARLY = [0, 1, 2, 3, 4, 5];

const without = <T>(list: readonly T[], index: number): T[] => list.filter((_, at) => at !== index);
const replacing = <T>(list: readonly T[], index: number, item: T): T[] =>
  list.map((old, at) => (at === index ? item : old));

/** Some numbers below `value`, lowest first. */
const below = (value: number, ...more: number[]): number[] =>
  [...new Set([0, 1, 2, ...more])].filter((lower) => lower >= 0 && lower < value);

function* fewerFaults(schedule: Schedule): Iterable<Schedule> {
  const { faults } = schedule;
  const kinds = new Set(faults.map(({ kind }) => kind));
  if (faults.length > 1) yield { ...schedule, faults: [] };
  if (kinds.size > 2)
    for (const only of kinds) yield { ...schedule, faults: faults.filter(({ kind }) => kind === only) };
  for (const index of faults.keys()) yield { ...schedule, faults: without(faults, index) };
}

/** No choices, and just one of its faults, at each early place. */
function* earlyFaults(schedule: Schedule): Iterable<Schedule> {
  for (const kind of new Set(schedule.faults.map((fault) => fault.kind))) {
    const { pick } = schedule.faults.find((fault) => fault.kind === kind)!;
    for (const at of EARLY) yield { ...schedule, choices: [], faults: [{ kind, at, pick }] };
  }
}

function* calmerChoices(schedule: Schedule): Iterable<Schedule> {
  const { choices } = schedule;
  const { length } = choices;
  for (const kept of below(length, length >> 2, length >> 1, length - 1))
    yield { ...schedule, choices: choices.slice(0, kept) };
  for (const [index, choice] of choices.entries())
    if (choice > 0) yield { ...schedule, choices: replacing(choices, index, 0) };
}

function* milderFaults(schedule: Schedule): Iterable<Schedule> {
  for (const [index, fault] of schedule.faults.entries()) {
    const as = (change: Partial<Fault>): Schedule => ({
      ...schedule,
      faults: replacing(schedule.faults, index, { ...fault, ...change }),
    });
    for (const at of below(fault.at, fault.at >> 1, fault.at - 1)) yield as({ at });
    for (const pick of below(fault.pick, 3)) yield as({ pick });
  }
}

function* lowerLimits(schedule: Schedule, slotLimits: readonly number[]): Iterable<Schedule> {
  for (const slots of slotLimits.slice(0, slotLimits.indexOf(schedule.slots))) yield { ...schedule, slots };
  if (schedule.batch > 1) yield { ...schedule, batch: 1 };
}

/** Gives schedules that are simpler in one respect, the boldest first. No chain of them is endless. */
export type Simplifier = (schedule: Schedule, slotLimits: readonly number[]) => Iterable<Schedule>;

/** These take few runs, and make the events easier to shrink. */
export const ROUGH: readonly Simplifier[] = [
  (schedule) => (schedule.choices.length > 0 ? [{ ...schedule, choices: [] }] : []),
  fewerFaults,
  lowerLimits,
];

export const THOROUGH: readonly Simplifier[] = [
  ...ROUGH,
  (schedule) => (schedule.faults.length > 1 || schedule.choices.length > 0 ? earlyFaults(schedule) : []),
  calmerChoices,
  milderFaults,
];

/**
 * The schedules to try on fewer events. Choices and faults are positions, so without one event they mean other
 * moves, and a bug that is still there can pass.
 * @param samples Random ones, which are tried with no kind of fault that this one lacks.
 */
export function* similarTo(schedule: Schedule, samples: readonly Schedule[]): Iterable<Schedule> {
  yield schedule;
  yield* earlyFaults(schedule);
  const isKept = (fault: Fault): boolean =>
    isDelay(fault) || schedule.faults.some(({ kind }) => kind === fault.kind);
  for (const sample of samples)
    yield { ...sample, slots: schedule.slots, faults: sample.faults.filter(isKept) };
}
