import { aFunction, aName, check } from '../../../support/check.js';
import { ioTurns } from '../../../support/io-turns.js';
import { ContextClock } from '../../context-clock.js';
import type { Case } from '../cases/cases.js';
import { blame, Violation } from '../errors.js';
import { checkAccounts, checkGroup } from '../ledger/promises.js';
import type { CheckDeliveryOptions, CheckTools, Step } from '../options.js';
import { Fleet } from '../workers/fleet.js';
import { currentProcess } from '../workers/process.js';
import { Conductor } from './conductor.js';
import { Invariants } from './invariants.js';
import { Scene } from './scene.js';
import { requestOf, Steps } from './steps.js';

export interface Failure {
  readonly plan: Case;
  readonly violation: Violation;
  readonly timeline: string[];
}

/** What any run of a check has had so far. */
export interface Coverage {
  hasEvents: boolean;
  /** A step that was given its work, and that a fault could have hit. */
  hasWork: boolean;
}

/** Runs one case on fresh buses. Returns what went wrong, if anything did. */
export function runTrial(
  options: CheckDeliveryOptions,
  plan: Case,
  { show, coverage }: { show: (data: unknown) => string; coverage: Coverage },
): Promise<Failure | undefined> {
  const { stepTimeoutMs = 10_000 } = options;
  const scene = new Scene(show);
  /** The context of what belongs to no process. */
  const outside = new ContextClock(scene.clock);
  const steps = new Steps(scene);
  const invariants = new Invariants(scene.clock, stepTimeoutMs);
  const step = (first?: unknown, second?: unknown): Promise<unknown> => {
    const request = requestOf(first, second);
    // Nothing moves while an invariant runs, so what it reads through a fake cannot wait for a turn.
    if (invariants.isChecking) return Promise.resolve().then(request.work);
    return steps.begin(fleet.current, request);
  };
  const tools = { step: step as Step, invariant: invariants.add, shared: sharedState(outside) };
  const fleet: Fleet = new Fleet({ scene, steps, tools, options, schedule: plan.schedule });
  const conductor = new Conductor({ scene, fleet, steps, invariants, stepTimeoutMs }, plan);
  ioTurns.find = findTurns;

  return outside.run(async () => {
    try {
      await conductor.through(() => fleet.start());
      await conductor.explore();
      coverage.hasEvents ||= plan.events.length > 0;
      coverage.hasWork ||= conductor.hasSeenWork;
      await judge(scene, fleet, conductor);
      return undefined;
    } catch (violation) {
      if (!(violation instanceof Violation)) throw violation;
      return { plan, violation, timeline: [...scene.ledger.timeline] };
    } finally {
      await fleet.close();
      await steps.realWork.close();
    }
  });
}

const findTurns: typeof ioTurns.find = () => currentProcess()?.turns;

function sharedState(context: ContextClock): CheckTools['shared'] {
  const values = new Map<string, unknown>();
  return <T>(name: string, create: () => T): T => {
    check('shared', 'name', name, aName);
    check('shared', 'create', create, aFunction);
    if (!values.has(name)) values.set(name, context.run(create));
    return values.get(name) as T;
  };
}

/** Checks the promises, and then runs the user's checks. */
async function judge({ ledger }: Scene, fleet: Fleet, conductor: Conductor): Promise<void> {
  const { broker, serving, processes, checks } = fleet;
  const deadLetters = (await broker?.deadLetters()) ?? [];
  for (const process of serving) checkAccounts(process.bus, process.ledger);
  if (broker?.size) ledger.log(`the run ends with ${broker.size} left in the broker`);
  else if (broker)
    checkGroup(
      ledger,
      processes.map((process) => process.ledger),
      deadLetters,
    );
  for (const verify of checks) {
    const verdict = await conductor
      .through(() => verify(conductor.arrivals.accepted, { deliveries: ledger.deliveries, deadLetters }))
      .catch((cause: unknown) => Promise.reject(blame('The check failed', cause)));
    if (verdict === false) throw new Violation('The check returned false');
  }
}
