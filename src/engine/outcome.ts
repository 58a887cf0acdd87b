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

/** The two outcomes that come with an error. */
export const isFailure = (outcome: Outcome): boolean => outcome === 'failed' || outcome === 'timedOut';

/** Stands in place of the error of a `cancelled` job that `restart` replaced. That is its listener's choice. */
export const REPLACED = 'replaced';
