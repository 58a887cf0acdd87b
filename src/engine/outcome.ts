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
