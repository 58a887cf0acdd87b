import fc from 'fast-check';
import { ensure, ensureSame, type Claim } from '../claim.js';
import { runSystem, type Result } from './run.js';
import { anySystem, isShortLived, matches, passesFilter, pipes, type System } from './system.js';

function ensureDelivered({ world, letters }: Result, event: number, index: number) {
  const plan = world.system.listeners[index]!;
  const { finished, succeeded, lostPart, excuse, runs, ranAfterSuccess } = world.fate(event, index);
  const name = `L${index}`;
  const isDead = letters.some(
    ({ id, listener }) => id === String(event) && (listener?.name ?? name) === name,
  );
  // With no place for a redelivery, a message that leaves can only go back whole.
  const isExact = world.isCalm && world.system.broker.postpone === 'works';
  const isOwed = !isShortLived(plan) || (runs > 0 && isExact);
  // One part of an event may be dropped by choice while the other is handled.
  const isHandled = finished.size >= (pipes(plan, 'split') && !succeeded && !lostPart ? 2 : 1);
  ensure(isHandled || isDead || excuse || !isOwed, `Event ${event} was lost to ${name}`);
  ensure(!isExact || !ranAfterSuccess, `${name} ran event ${event} again after it had succeeded`);
}

/** Only a failed run uses up an attempt, and only a message that kills its process is condemned for that. */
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
    const index = Number(listener!.name.slice(1));
    const plan = listeners[index]!;
    const mayBeGone = isShortLived(plan) || faults.some(({ kind }) => kind === 'remove');
    if (error.includes('hopeless') || mayBeGone || pipes(plan, 'distinct', 'filter')) continue;
    const { failures } = world.fate(Number(id), index);
    ensure(
      failures >= transport.maxDeliveries,
      `Event ${id} is a dead letter after ${failures} failures: ${error}`,
    );
  }
}

async function checkSystem(system: System) {
  const result = await runSystem(system);
  const { world, depth, stats } = result;
  try {
    ensureSame(world.complaints, [], 'Limits that were passed');
    ensure(result.areStopped, 'A shutdown never ended');
    ensureSame([depth.waiting, depth.unacknowledged, depth.retrying], [0, 0, 0], 'What the broker still has');
    ensureSame(
      [stats.unacknowledged, stats.held, stats.pausing],
      [0, 0, 0],
      'What the last process still has',
    );
    const { maxHeld, maxHoldMs } = system.transport;
    ensure(
      maxHeld < 1000 || maxHoldMs < 300_000 || !world.reached.has('acknowledged-early'),
      'A message was acknowledged early, within the limits',
    );
    for (const event of world.confirmed) {
      for (const [index, plan] of system.listeners.entries()) {
        const isWanted =
          matches(plan, world.topics[event]!) && (!pipes(plan, 'filter') || passesFilter(event));
        if (isWanted) ensureDelivered(result, event, index);
      }
    }
    ensureDeserved(result);
  } catch (error) {
    throw new Error([(error as Error).message, ...world.log.slice(0, 300)].join('\n  '), { cause: error });
  }
}

/**
 * Over a broker, every confirmed event ends handled, dropped by choice or a dead letter for each listener,
 * unless it was counted as acknowledged early. In a calm run, a listener that has succeeded does not run again.
 */
export const brokerAtLeastOnce: Claim = {
  name: 'broker-at-least-once',
  runs: 1500,
  otherCases: 'groups of processes',
  property: fc.asyncProperty(anySystem, checkSystem),
};
