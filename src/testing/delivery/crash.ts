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
  for (const job of listeners.flatMap(({ executor }) => executor.jobs.toArray()).reverse()) {
    if (!job.running) job.settle('cancelled');
  }
  for (const stage of listeners.flatMap(({ pipe }) => pipe?.stages ?? []).reverse()) stage.reset();
  for (const attempt of attempts.reverse()) attempt.end('cancelled');
}
