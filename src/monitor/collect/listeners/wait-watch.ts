import type { ListenerDetails } from '../../../bus/index.js';
import { KEPT } from './durations.js';
import { heldUpAt, isHeldUp } from './stages.js';

/** A sum that changes whenever a handler starts, or an operator that holds values up lets one through. */
function progressOf({ steps, stages, outcomes }: ListenerDetails): number {
  const started = steps.find(({ name }) => name === 'handler')!.in;
  if (!stages) return started;
  // Work in a pipe that emits nothing shows only as an outcome.
  const { handled = 0, failed = 0, timedOut = 0 } = outcomes;
  const passed = stages.reduce((sum, stage) => sum + (heldUpAt(stage) > 0 ? stage.out : 0), 0);
  return started + passed + handled + failed + timedOut;
}

/**
 * Follows, from interval to interval, whether one listener's values wait for a slot or a limit. `activity$` tells of
 * a wait only once it is over, and does not say what it was for. Each figure is a lower bound, because it counts from
 * the first interval that ended with a wait.
 */
export class WaitWatch {
  /** How long values have waited with none starting. */
  standstillMs = 0;
  #stillSince = Infinity;
  #progress = 0;
  #heldSince = Infinity;
  /** The longest that values were held up with no break, and how many runs had ended when that was last so. */
  #longest = { ms: 0, runs: 0 };

  /** Call it at the end of each interval, with the number of runs that have ended. */
  update(listener: ListenerDetails, runs: number, time: number): void {
    const progress = progressOf(listener);
    if (!isHeldUp(listener)) this.#stillSince = this.#heldSince = Infinity;
    else if (progress !== this.#progress || time < this.#stillSince) this.#stillSince = time;
    this.#progress = progress;
    this.standstillMs = Math.max(0, time - this.#stillSince);

    this.#heldSince = Math.min(this.#heldSince, this.#stillSince);
    const ms = Math.max(0, time - this.#heldSince);
    const isForgotten = runs - this.#longest.runs > KEPT && this.#heldSince === Infinity;
    if (ms > this.#longest.ms || isForgotten) this.#longest = { ms, runs };
  }

  /**
   * How much of a wait the listener did not ask for. A flow's wait includes its pipe's windows and work, whose
   * lengths nobody tells, so there it is no more than its values were seen to be held up.
   */
  unchosen(waitMs: number, { options, stages }: ListenerDetails): number {
    return Math.max(0, Math.min(waitMs - (options.debounceMs ?? 0), stages ? this.#longest.ms : Infinity));
  }
}
