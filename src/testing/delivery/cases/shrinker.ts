import { Runaway } from '../errors.js';
import type { Failure } from '../run/trial.js';
import type { Case, Schedule } from './cases.js';
import { similarTo, simplerThan } from './schedules.js';

/** After this many runs a failure is reported as it stands. A limit in time would keep a seed from repeating. */
const MAX_RUNS = 2000;

/** Finds the smallest failing run. fast-check proposes smaller events, and this looks for a schedule to go with them. */
export class Shrinker {
  smallest: Failure | undefined;
  readonly #run: (plan: Case) => Promise<Failure | undefined>;
  readonly #slotLimits: readonly number[];
  readonly #stringify: (value: unknown) => string;
  /** The cases that have been run since the first failure. */
  readonly #tried = new Set<string>();

  constructor(
    run: (plan: Case) => Promise<Failure | undefined>,
    slotLimits: readonly number[],
    stringify: (value: unknown) => string,
  ) {
    this.#run = run;
    this.#slotLimits = slotLimits;
    this.#stringify = stringify;
  }

  /** The property's predicate. Once a case has failed, each later one is a proposal to shrink it. */
  async passes({ schedule, events }: Case): Promise<boolean> {
    if (!this.smallest) {
      this.smallest = await this.#run({ schedule, events });
      if (this.smallest) await this.#simplify();
      return !this.smallest;
    }
    const { plan } = this.smallest;
    const isShorter = events.length < plan.events.length;
    const schedules = isShorter && events.length > 0 ? similarTo(plan.schedule) : [plan.schedule];
    return !(await this.#failsUnder(schedules, events));
  }

  async finish(): Promise<Failure> {
    await this.#simplify();
    return this.smallest!;
  }

  async #simplify(): Promise<void> {
    for (let isSimpler = true; isSimpler;) {
      const { schedule, events } = this.smallest!.plan;
      isSimpler = await this.#failsUnder(simplerThan(schedule, this.#slotLimits), events);
    }
  }

  async #failsUnder(schedules: Iterable<Schedule>, events: Case['events']): Promise<boolean> {
    const shownEvents = this.#stringify(events);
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
