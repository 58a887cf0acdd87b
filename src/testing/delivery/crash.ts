import type { BusInternals } from '../../bus/internals.js';
import { Listener } from '../../bus/listening/listener.js';

/**
 * Leaves the listeners of a bus as a new process would have them: every delivery is cancelled, the slots are
 * free, and the operators of flows start again. The connection must have been dropped first.
 */
export function resetListeners({ publisher: { core } }: BusInternals): void {
  const listeners = [...core.members].filter((member) => member instanceof Listener);
  const attempts = [...core.runner.attempts.toArray(), ...core.projects.attempts.toArray()];
  // What waits goes first, and from the back, so that nothing starts in a place that was just freed.
  for (const listener of [...listeners].reverse()) listener.cancel((job) => job.running);
  for (const { pipe } of listeners) pipe?.reset();
  for (const attempt of attempts.reverse()) attempt.end('cancelled');
}
