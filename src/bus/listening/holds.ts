import type { Hold } from '../../engine/job.js';
import { isCutOff, isFailure, NOTHING, WORKED, type Ending } from '../../engine/outcome.js';

/** Counts how the values of one ticket are held. Most tickets never need one. */
export class Holds {
  window = 0;
  batch = 0;
  work = 0;
  timer = 0;
  asleep = 0;
  /** How the ticket as a whole was held when it last looked. */
  kind: Hold | undefined = undefined;

  wasAllKept = false;

  isAllKept(open: number): boolean {
    return this.window + this.batch + this.timer + this.asleep >= open;
  }

  /** @param open All of the ticket's values, held or not. While any is active, no timer or sleep counts. */
  summary(open: number): Hold | undefined {
    if (this.work > 0) return 'work';
    if (this.window + this.batch > 0) return 'window';
    if (open === 0 || this.timer + this.asleep < open) return undefined;
    return this.timer > 0 ? 'timer' : 'asleep';
  }
}

/** A failure that an operator caught. It stands only if nothing else comes of the event, and then calls `confirm`. */
export interface Caught<Ticket> extends Ending {
  readonly confirm?: (ticket: Ticket) => void;
}

function rank(ending: Caught<never>): number {
  const { outcome } = ending;
  if (!outcome) return 0;
  if (ending === WORKED) return 1;
  if (ending.confirm) return 3;
  if (isFailure(outcome)) return 7;
  if (isCutOff(ending)) return 6;
  if (outcome === 'backpressureDropped' || outcome === 'queueDropped') return 5;
  return outcome === 'handled' ? 4 : 2;
}

/** Of an event's several values a failure wins, then one that was cut off, lost to overload, or handled. */
export function weightier(first: Ending, second: Ending): Ending {
  if (first === NOTHING) return second;
  const lead = rank(second) - rank(first);
  // Between equals, one that reached the handler says more.
  return lead > 0 || (lead === 0 && !first.attempts && !!second.attempts) ? second : first;
}
