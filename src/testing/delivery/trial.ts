import { messageOf } from '../../support/message-of.js';
import { BusClosedError } from '../../bus/errors.js';
import type { Receipt } from '../../bus/publishing/publication.js';
import { BacklogFullError } from '../../engine/errors.js';
import type { Case, Input } from './cases.js';
import type { CheckDeliveryOptions } from './check-options.js';
import { Conductor } from './conductor.js';
import { Violation } from './errors.js';
import { checkAccounts } from './promises.js';
import { WatchedBus } from './watched-bus.js';

export interface Failure {
  readonly plan: Case;
  readonly violation: Violation;
  readonly timeline: string[];
}

/** Runs one case on a fresh bus. Returns what went wrong, if anything did. */
export async function runTrial(
  options: CheckDeliveryOptions,
  plan: Case,
  show: (data: unknown) => string,
): Promise<Failure | undefined> {
  const watched = new WatchedBus({ ...options.bus, maxConcurrentDispatches: plan.slots }, show);
  const { bus, ledger } = watched;
  const conductor = new Conductor(watched, plan);
  const blaming = <T>(what: string, work: () => T | Promise<T>): Promise<T> =>
    conductor.through(work).catch((cause: unknown) => {
      throw cause instanceof Violation ? cause : new Violation(`${what}: ${messageOf(cause)}`, { cause });
    });

  try {
    const check = await blaming('setup threw', () => options.setup(bus, { step: conductor.step }));
    const refused = queueEvents(watched, conductor, plan);
    await conductor.explore();
    checkAccounts(bus, ledger);
    if (typeof check !== 'function') return undefined;
    const accepted = plan.events.filter((_, index) => !refused.has(index));
    const verdict = await blaming('The check failed', () =>
      check(accepted, { deliveries: ledger.deliveries }),
    );
    if (verdict === false) throw new Violation('The check returned false');
    return undefined;
  } catch (violation) {
    if (!(violation instanceof Violation)) throw violation;
    return { plan, violation, timeline: [...ledger.timeline] };
  } finally {
    await watched.close();
  }
}

/** Gives the conductor each event in its turn. Returns the positions of those that the bus refuses. */
function queueEvents(
  watched: WatchedBus,
  { arrivals }: Conductor,
  { events, duplicates }: Case,
): Set<number> {
  const refused = new Set<number>();
  const watch = (receipt: Promise<Receipt>, onRefusal?: () => void): void =>
    void receipt.catch((cause: unknown) => {
      if (cause instanceof BacklogFullError || cause instanceof BusClosedError) return onRefusal?.();
      watched.violation ??= new Violation(`Isolated: a publish rejected (${messageOf(cause)})`, { cause });
    });

  const publish = ({ topic, data }: Input, index: number): void => {
    const { receipt, record } = watched.publish(topic, data);
    watch(receipt, () => refused.add(index));
    queue(index + 1);
    for (const position of duplicates) {
      if (record && position % events.length === index) arrivals.push(() => watch(watched.repeat(record)));
    }
  };
  const queue = (index: number): void => {
    const event = events[index];
    if (event) arrivals.unshift(() => publish(event, index));
  };
  queue(0);
  return refused;
}
