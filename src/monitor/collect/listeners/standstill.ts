import type { ListenerDetails } from '../../../bus/index.js';

/** Whether a delivery waits for a slot or a limit. */
export const isKeptWaiting = ({ waitingFor }: ListenerDetails): boolean =>
  Object.keys(waitingFor).some((reason) => reason !== 'retry');

/**
 * Notices deliveries that wait while none of their listener's starts. `activity$` tells of a wait only
 * once it is over, so behind handlers that hang it would tell of nothing. The figure is a lower bound:
 * it counts from the first interval that ended so.
 */
export class Standstill {
  /** A window, a batch and a retry pause are waits that the listener asked for, and do not count. */
  ms = 0;
  #since = Infinity;
  #moves = 0;

  /** Call it at the end of each interval. */
  update(listener: ListenerDetails, running: number, cancelledInRun: number, time: number): void {
    const { handled = 0, failed = 0, timedOut = 0 } = listener.outcomes;
    // A run that only ends leaves this sum as it was.
    const moves = running + handled + failed + timedOut + cancelledInRun;
    if (!isKeptWaiting(listener)) this.#since = Infinity;
    else if (moves !== this.#moves || time < this.#since) this.#since = time;
    this.#moves = moves;
    this.ms = Math.max(0, time - this.#since);
  }
}
