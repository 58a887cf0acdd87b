import type { Outcome } from 'headgate';
import { isShortLived, pipes, type ListenerPlan } from './system.js';

interface Circumstances {
  /** Another event has come to this copy of the listener. */
  hasRival: boolean;
  /** Some handler of its process is running. */
  isBusy: boolean;
}

/**
 * Whether the listener asked for such a loss, and there was a cause for it. That the bus reports a drop is not
 * enough: an event is dropped in favour of another, and never on account of itself.
 */
export function mayDrop(plan: ListenerPlan, outcome: Outcome, { hasRival, isBusy }: Circumstances): boolean {
  const { mode, debounceMs, throttleMs, maxQueued, backpressure } = plan.options;
  if (outcome === 'backpressureDropped') return backpressure === 'drop_newest' && isBusy;
  const debounces = debounceMs !== undefined || pipes(plan, 'debounce');
  const asked: Partial<Record<Outcome, boolean>> = {
    debounced: debounces,
    throttled: throttleMs !== undefined || pipes(plan, 'throttle', 'trailing'),
    queueDropped: maxQueued !== undefined,
    suppressed: mode === 'single' || pipes(plan, 'debounceTime', 'auditTime') || isShortLived(plan),
    // A retry gives way to a newer event under a debounce too.
    cancelled: mode === 'restart' || pipes(plan, 'restart', 'switchMap') || debounces || isShortLived(plan),
  };
  return hasRival && (asked[outcome] ?? false);
}
