import type { ListenerDetails, Outcome } from '../../../bus/index.js';
import type { StageStats } from '../../../bus/stats.js';
import type { FlowStage, OutcomeName, Waits } from '../../api-types.js';

export const outcomeNames: Record<Outcome, OutcomeName> = {
  handled: 'handled',
  failed: 'failed',
  timedOut: 'timed_out',
  cancelled: 'cancelled',
  backpressureDropped: 'backpressure_dropped',
  suppressed: 'suppressed',
  queueDropped: 'queue_dropped',
  debounced: 'debounced',
  throttled: 'throttled',
};

/** A window, a buffer and the pause before a retry are waits that the listener asked for, and do not count. */
export function heldUpAt({ waitingFor }: Pick<ListenerDetails, 'waitingFor'>): number {
  return Object.values(waitingFor).reduce((sum, count) => sum + count, 0) - (waitingFor.retry ?? 0);
}

const heldUpInPipe = ({ stages = [] }: ListenerDetails): number =>
  stages.reduce((sum, stage) => sum + heldUpAt(stage), 0);

export const isHeldUp = (listener: ListenerDetails): boolean =>
  heldUpAt(listener) + heldUpInPipe(listener) > 0;

export function waitsOf(listener: ListenerDetails): Waits {
  const { keyConcurrency, keyRateLimit, rateLimit, ...others } = listener.waitingFor;
  const pipe = heldUpInPipe(listener);
  return {
    ...others,
    ...(keyConcurrency && { key_concurrency: keyConcurrency }),
    ...(keyRateLimit && { key_rate_limit: keyRateLimit }),
    ...(rateLimit && { rate_limit: rateLimit }),
    ...(pipe && { pipe }),
  };
}

export function summariseStage(stage: StageStats): FlowStage {
  const { name, out, waiting, running, filtered, replaced } = stage;
  const lost: FlowStage['lost'] = {};
  for (const [outcome, count] of Object.entries(stage.lost)) lost[outcomeNames[outcome as Outcome]] = count;
  return { name, in: stage.in, out, waiting, held_up: heldUpAt(stage), running, filtered, lost, replaced };
}
