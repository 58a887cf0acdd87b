/* Where only the latest value counts, as under `restart` or a debounce, a retry of an older one would undo it. */
import type { Job, Ticket } from '../../engine/job.js';
import { REPLACED } from '../../engine/outcome.js';
import { fedDeliveriesOf } from './handover.js';

/** Whether a newer event has gone on at each place where the job's events were the latest. */
export const givesWay = ({ ticket, key }: Job): boolean =>
  fedDeliveriesOf(ticket!).every(({ leading }) => leading?.isOvertaken(key));

/** For each such step, the unfinished events that went on last. */
export class Leaders {
  readonly #bySteps = new WeakMap<object, Map<unknown, Ticket>>();

  set(step: object, key: unknown, ticket: Ticket): void {
    const byKey = this.#bySteps.get(step) ?? new Map<unknown, Ticket>();
    const earlier = byKey.get(key);
    if (earlier === ticket) return;
    this.#bySteps.set(step, byKey.set(key, ticket));
    const forget = (): void => {
      if (byKey.get(key) === ticket) byKey.delete(key);
    };
    for (const delivery of fedDeliveriesOf(ticket)) delivery.lead(key, forget);
    for (const { leading, failures } of earlier ? fedDeliveriesOf(earlier) : []) {
      if (!leading?.overtake(key) || !failures) continue;
      const outdated = leading.isOvertakenEverywhere ? [...failures.values()] : [failures.get(key) ?? []];
      for (const job of outdated.flatMap((jobs) => [...jobs]))
        if (!job.outcome && givesWay(job)) job.settle('cancelled', REPLACED);
    }
  }
}
