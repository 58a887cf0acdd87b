import { aFunction, check } from '../../support/check.js';
import { messageOf } from '../../support/message-of.js';
import type { Case } from './cases.js';
import { brokerSettingsOf, type CheckDeliveryOptions, type CheckTools } from './check-options.js';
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
  const busOptions = { ...options.bus, maxConcurrentDispatches: plan.slots };
  const watched = new WatchedBus(busOptions, show, brokerSettingsOf(options));
  const { bus, ledger, broker } = watched;
  const conductor = new Conductor(watched, plan, options.stepTimeoutMs ?? 10_000);
  const blaming = <T>(what: string, work: () => T | Promise<T>): Promise<T> =>
    conductor.through(work).catch((cause: unknown) => {
      throw cause instanceof Violation ? cause : new Violation(`${what}: ${messageOf(cause)}`, { cause });
    });
  const tools: CheckTools = {
    step: conductor.steps.step,
    onCrash(forget) {
      check('onCrash', 'callback', forget, aFunction);
      conductor.crashHooks.push(forget);
    },
  };

  try {
    const verify = await blaming('setup threw', () => options.setup(bus, tools));
    if (broker) await conductor.through(bus.start);
    await conductor.explore();
    checkAccounts(bus, ledger, broker);
    if (typeof verify !== 'function') return undefined;
    const deadLetters = (await broker?.transport.deadLetters.list()) ?? [];
    const verdict = await blaming('The check failed', () =>
      verify(conductor.arrivals.accepted, { deliveries: ledger.deliveries, deadLetters }),
    );
    if (verdict === false) throw new Violation('The check returned false');
    return undefined;
  } catch (violation) {
    if (!(violation instanceof Violation)) throw violation;
    return { plan, violation, timeline: [...ledger.timeline] };
  } finally {
    await watched.close();
    await conductor.steps.close();
  }
}
