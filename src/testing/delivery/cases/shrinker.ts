import type * as FastCheck from 'fast-check';
import { Runaway } from '../errors.js';
import type { CheckDeliveryOptions } from '../options.js';
import type { Failure } from '../run/trial.js';
import { anySchedule, slotLimitsOf, type Case, type Schedule } from './cases.js';
import { ROUGH, similarTo, THOROUGH, type Simplifier } from './schedules.js';

/** After this many runs a failure is reported as it stands. A limit in time would keep a seed from repeating. */
const MAX_RUNS = 2000;

/** How many random schedules a shorter list of events gets. */
const SAMPLES = 30;

/** Finds the smallest failing run. fast-check proposes smaller events, and this looks for a schedule to go with them. */
export class Shrinker {
  smallest: Failure | undefined;
  readonly #run: (plan: Case) => Promise<Failure | undefined>;
  readonly #fc: typeof FastCheck;
  readonly #options: CheckDeliveryOptions;
  /** The cases that have been run since the first failure. */
  readonly #tried = new Set<string>();

  constructor(
    fc: typeof FastCheck,
    options: CheckDeliveryOptions,
    run: (plan: Case) => Promise<Failure | undefined>,
  ) {
    this.#fc = fc;
    this.#options = options;
    this.#run = run;
  }

  /** The property's predicate. Once a case has failed, each later one is a proposal to shrink it. */
  async passes({ schedule, events }: Case): Promise<boolean> {
    const before = this.smallest;
    if (before) await this.#failsUnder(this.#schedulesFor(events, before.plan), events);
    else this.smallest = await this.#run({ schedule, events });
    if (this.smallest === before) return true;
    if (this.smallest!.plan.schedule !== before?.plan.schedule) await this.#simplify(ROUGH);
    return false;
  }

  async finish(): Promise<Failure> {
    let before: Failure;
    do {
      before = this.smallest!;
      await this.#simplify(THOROUGH);
    } while (this.smallest !== before);
    return before;
  }

  #schedulesFor({ length }: Case['events'], { schedule, events }: Case): Iterable<Schedule> {
    if (length === 0 || length >= events.length) return [schedule];
    const fc = this.#fc;
    return similarTo(schedule, fc.sample(anySchedule(fc, this.#options), { seed: 1, numRuns: SAMPLES }));
  }

  async #simplify(simplifiers: readonly Simplifier[]): Promise<void> {
    for (const simplerThan of simplifiers) {
      for (let isSimpler = true; isSimpler;) {
        const { schedule, events } = this.smallest!.plan;
        isSimpler = await this.#failsUnder(simplerThan(schedule, slotLimitsOf(this.#options)), events);
      }
    }
  }

  async #failsUnder(schedules: Iterable<Schedule>, events: Case['events']): Promise<boolean> {
    const shownEvents = this.#fc.stringify(events);
    for (const schedule of schedules) {
      // Each smaller case would run to the cut-off too, and the test would time out before its report.
      if (this.smallest!.violation instanceof Runaway || this.#tried.size >= MAX_RUNS) return false;
      const name = JSON.stringify(schedule) + shownEvents;
      if (this.#tried.has(name)) continue;
      this.#tried.add(name);
      const failure = await this.#run({ schedule, events });
      if (!failure) continue;
      this.smallest = failure;
      return true;
    }
    return false;
  }
}
