// A check with no `workers` calls `setup` once, and its one bus stands for every process of the group. So that bus
// has to be made to forget what another process, or a new one, would not know.
import { forgetTraces } from '../../../broker/receive/failures/returning.js';
import type { BusInternals } from '../../../bus/internals.js';
import { Listener } from '../../../bus/listening/listener.js';
import { settle } from '../../advance.js';
import type { Process } from './process.js';

/**
 * Leaves the listeners of a bus as a new process would have them: every delivery is cancelled, the slots are
 * free, and the operators of flows start again. The connection must have been dropped first.
 */
function resetListeners({ publisher: { core } }: BusInternals): void {
  const listeners = [...core.members].filter((member) => member instanceof Listener);
  const attempts = [...core.runner.attempts.toArray(), ...core.projects.attempts.toArray()];
  // What waits goes first, and from the back, so that nothing starts in a place that was just freed.
  for (const listener of [...listeners].reverse()) listener.cancel((job) => job.running);
  for (const { pipe } of listeners) pipe?.reset();
  for (const attempt of attempts.reverse()) attempt.end('cancelled');
}

export async function crashInPlace(process: Process): Promise<void> {
  const { internals, uplink, bus } = process;
  process.isCrashing = true;
  process.killHandlers();
  process.run(() => {
    void uplink!.destroy();
    resetListeners(internals);
  });
  await settle();
  process.isCrashing = false;
  forgetTraces(internals.backlog, () => true);
  uplink!.renew();
  await process.run(bus.start);
}

/**
 * A process knows an event that comes back to it, and does not run it twice. Another process would, so here it is
 * taken for new. A flow is spared, since its state would count the event twice, which no real process does.
 */
export function takeForNew({ internals, ledger }: Process, eventId: string): void {
  forgetTraces(
    internals.backlog,
    (id, listener) => id === eventId && !ledger.listeners.get(listener)?.listener?.pipe,
  );
}
