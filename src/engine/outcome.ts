/** How a delivery ended. Each delivery has exactly one. */
export type Outcome =
  | 'handled'
  | 'failed'
  | 'timedOut'
  | 'cancelled'
  | 'backpressureDropped'
  | 'suppressed'
  | 'queueDropped'
  | 'debounced'
  | 'throttled';

/** An outcome that never happened is absent. */
export type OutcomeCounts = Partial<Record<Outcome, number>>;

/** The two outcomes that come with an error. */
export const isFailure = (outcome: Outcome | undefined): boolean =>
  outcome === 'failed' || outcome === 'timedOut';

/** Stands in place of the error of a job that its own listener chose to cancel, as `restart` does. */
export const REPLACED = 'replaced';

/** What became of one value. Times are on the steady clock. */
export interface Ending {
  readonly outcome: Outcome | undefined;
  readonly error?: unknown;
  /** The error broke a part of a flow's pipe, which is subscribed anew. */
  readonly restarted?: boolean | undefined;
  readonly attempts?: number;
  /** When its last attempt began, unless it was waiting for another. */
  readonly since?: number | undefined;
  /** Of the attempts that were retried: when the first began, and how long they took together. */
  readonly retried?: { readonly since: number; readonly runMs: number } | undefined;
}

/** The ending of a value that was passed on, or dropped by a stock operator. Any other outranks it. */
export const NOTHING: Ending = { outcome: undefined };
/** Work in a pipe ran to its end. What becomes of its results outranks that. */
export const WORKED: Ending = { outcome: 'handled' };
export const CANCELLED: Ending = { outcome: 'cancelled' };

/** It was cancelled, and not by its listener's choice. */
export const isCutOff = ({ outcome, error }: Ending): boolean =>
  outcome === 'cancelled' && error !== REPLACED;

/** Stands as the error of a job that a shutdown cancelled because its listener was paused. */
export const ABANDONED = {};
