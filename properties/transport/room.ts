import { ensure } from '../claim.js';
import { isLedger, matches, type ListenerPlan } from './system.js';
import type { Published, World } from './world.js';

/** Enough for all the events of a run to cross the slowest network one by one, and far less than any trouble lasts. */
const PROMPT_MS = 1000;

/** Whether nothing of the listener's own stands in this event's way. */
function hasRoom(world: World, plan: ListenerPlan, { key }: Published): boolean {
  if (plan.runs.some((run) => run !== 'succeed') || plan.runMs > 3 || plan.change !== 'none' || plan.isStream)
    return false;
  if (plan.trouble === 'none')
    return plan.pipe.length === 0 && (isLedger(plan) || Object.keys(plan.options).length === 0);
  // One failing key fills a listener whose `maxHeld` is 0.
  const passesOver = world.system.broker.lanes === 'claims' && world.system.transport.maxHeld > 1;
  return plan.trouble === 'keyOutage' && plan.isKeyed && key === 'k1' && passesOver;
}

/** While its processes are up and have slots to spare, a listener gets its events promptly, whatever the others do. */
export function ensureNoneKeptWaiting(world: World) {
  const { listeners, faults, poison, bus, broker } = world.system;
  const isSteady = faults.every(({ kind }) => !world.reached.has(kind)) && poison === undefined;
  if (!isSteady || broker.lanes === 'none' || bus.maxBacklog < 1000 || bus.maxConcurrentDispatches < 100)
    return;
  for (const [event, published] of world.events.entries()) {
    for (const [index, plan] of listeners.entries()) {
      if (!matches([plan.pattern], published.topic) || !hasRoom(world, plan, published)) continue;
      const waitedMs = (world.fate(event, index).finishedAt ?? Infinity) - published.time;
      if (listeners.length > 1) world.reached.add('room');
      ensure(waitedMs <= PROMPT_MS, `L${index} had room, and waited ${waitedMs} ms for event ${event}`);
    }
  }
}
