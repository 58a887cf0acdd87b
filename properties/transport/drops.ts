import type { Outcome } from 'headgate';
import { isShortLived, pipes, type ListenerPlan } from './system.js';

interface Circumstances {
  /** Another event has come to this copy of the listener. */
  hasRival: boolean;
  /** Some handler of its process is running. */
  isBusy: boolean;
}

const debounces = (plan: ListenerPlan) => plan.options.debounceMs !== undefined || pipes(plan, 'debounce');

/** A newer event replaces an older one, even one that waits for a retry. */
export const keepsLatest = (plan: ListenerPlan) =>
  plan.options.mode === 'restart' || pipes(plan, 'restart', 'switchMap') || debounces(plan);

/**
 * Whether the listener asked for such a loss, and there was a cause for it. That the bus reports a drop is not
 * enough: an event is dropped in favour of another, and never on account of itself.
 */
export function mayDrop(plan: ListenerPlan, outcome: Outcome, { hasRival, isBusy }: Circumstances): boolean {
  const { mode, throttleMs, maxQueued, backpressure } = plan.options;
  if (outcome === 'backpressureDropped') return backpressure === 'drop_newest' && isBusy;
  const asked: Partial<Record<Outcome, boolean>> = {
    debounced: debounces(plan),
    throttled: throttleMs !== undefined || pipes(plan, 'throttle', 'trailing'),
    queueDropped: maxQueued !== undefined,
    suppressed: mode === 'single' || pipes(plan, 'debounceTime', 'auditTime') || isShortLived(plan),
    cancelled: keepsLatest(plan) || isShortLived(plan),
  };
  return hasRival && (asked[outcome] ?? false);
}
