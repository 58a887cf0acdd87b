import fc from 'fast-check';
import { ensure, ensureSame, type Claim } from '../claim.js';
import { anySystem } from './arbitraries.js';
import { ensureLinesEnded } from './order.js';
import { ensureNoneKeptWaiting } from './room.js';
import { runSystem, type Result } from './run.js';
import { isShortLived, matches, passesFilter, pipes, type System } from './system.js';

function ensureDelivered({ world }: Result, event: number, index: number) {
  const plan = world.system.listeners[index]!;
  const { finished, droppable, excuse, runs, ranAfterSuccess, isDead } = world.fate(event, index);
  const name = `L${index}`;
  // Without lanes, a message that leaves can only go back whole.
  const isExact = world.isCalm && world.system.broker.lanes === 'claims' && !world.system.areNamesakes;
  const isOwed = !isShortLived(plan) || (runs > 0 && isExact);
  const splits = plan.pipe.filter((operator) => operator.name === 'split').length;
  const isSettled = (part: string): boolean =>
    finished.has(part) ||
    droppable.has(part) ||
    (part.length < splits && isSettled(`${part}0`) && isSettled(`${part}1`));
  const isHandled = isSettled('') || (isShortLived(plan) && finished.size > 0);
  ensure(isHandled || isDead || excuse || !isOwed, `Event ${event} was lost to ${name}`);
  ensure(!isExact || !ranAfterSuccess, `${name} ran event ${event} again after it had succeeded`);
}

/** Only a failed run uses up an attempt, and an event is condemned only for what it did alone. */
function ensureDeserved({ world, letters }: Result) {
  const { listeners, transport, poison, faults } = world.system;
  for (const { id, listener, error } of letters) {
    if (error.includes('The process ended')) {
      const crashes = faults.filter(
        ({ kind }) => kind === 'crash' || kind === 'disconnect' || kind === 'hurriedShutdown',
      );
      ensure(
        Number(id) === poison || crashes.length >= transport.maxDeliveries,
        `Event ${id} killed no process`,
      );
      continue;
    }
    const index = parseInt(listener!.name.slice(1), 10);
    const plan = listeners[index]!;
    // A flow cannot take in a second time an event that it had to give back.
    const isSwallowed =
      error.includes('swallowed') && (pipes(plan, 'distinct') || pipes(plan, 'take')) && faults.length > 0;
    // Nor can its `distinct` take in the one item of which a failed batch was made.
    const isBatchSwallowed = error.includes('swallowed every item') && pipes(plan, 'distinct');
    // The group forgets a new pattern when its only listener ends by choice, and an old process then reads the lane.
    const hasEnded = isShortLived(plan) || world.removed.has(index);
    const isForgotten = error.includes('no longer listens') && plan.change === 'widened' && hasEnded;
    if (isSwallowed || isBatchSwallowed || isForgotten) continue;
    const { failures, hasFailedAlone } = world.fate(Number(id), index);
    ensure(
      // The last batch of a pipe that has ended cannot be taken apart.
      hasFailedAlone || !pipes(plan, 'batch') || isShortLived(plan) || (pipes(plan, 'throws') && id === '2'),
      `Event ${id} is a dead letter for what its batch did: ${error}`,
    );
    if (error.includes('hopeless')) continue;
    ensure(
      failures >= (plan.options.maxDeliveries ?? transport.maxDeliveries),
      `Event ${id} is a dead letter after ${failures} failures: ${error}`,
    );
  }
}

/** An event that its pipe has swallowed is in no line, so later ones may begin while its dead letter is being stored. */
function complaintsOf({ world, letters }: Result) {
  const swallowed = letters.filter(({ error }) => error.includes('swallowed'));
  return world.complaints.filter((complaint) => {
    const [, name, event] = /^(L\d+) began \d+ before (\d+)/.exec(complaint) ?? [];
    return !swallowed.some(({ id, listener }) => id === event && listener!.name.startsWith(name!));
  });
}

export async function checkSystem(system: System) {
  const result = await runSystem(system);
  const { world, depth, stats } = result;
  try {
    ensureSame(complaintsOf(result), [], 'Rules that were broken on the way');
    ensure(result.areStopped, 'A shutdown never ended');
    ensureSame(
      [depth.waiting, depth.unacknowledged, depth.retrying ?? 0],
      [0, 0, 0],
      'What the broker still has',
    );
    ensureSame(
      [stats.unacknowledged, stats.held, stats.pausing],
      [0, 0, 0],
      'What the last process still has',
    );
    for (const event of world.confirmed) {
      const { topic, knownTo } = world.events[event]!;
      for (const [index, plan] of system.listeners.entries()) {
        // What every version has is known before any event is taken.
        const isKnown =
          knownTo.has(index) ||
          (plan.change !== 'added' && plan.change !== 'removed' && matches([plan.pattern], topic));
        const isGone = system.areNamesakes && plan.change === 'removed';
        if (isKnown && !isGone && (!pipes(plan, 'filter') || passesFilter(event)))
          ensureDelivered(result, event, index);
      }
    }
    ensureLinesEnded(world);
    ensureNoneKeptWaiting(world);
    ensureDeserved(result);
  } catch (error) {
    throw new Error([(error as Error).message, ...world.log.slice(0, 300)].join('\n  '), { cause: error });
  }
}

/**
 * Over a broker, through deploys and faults: every confirmed event ends handled, dropped by choice or a dead
 * letter for each known listener; a `queued` listener gets each key's events in order; and a listener with
 * room is not kept waiting. In a calm run, a listener that has succeeded does not run again.
 */
export const brokerAtLeastOnce: Claim = {
  name: 'broker-at-least-once',
  runs: 1500,
  otherCases: 'groups of processes',
  property: fc.asyncProperty(anySystem, checkSystem),
};
