import { ensure } from '../claim.js';
import { isLedger, matches } from './system.js';
import type { World } from './world.js';

/** The events of a key whose order the listener has been promised, oldest first. */
function promised(world: World, index: number, key: string | undefined): number[] {
  const { listeners, broker, areNamesakes } = world.system;
  const plan = listeners[index]!;
  const keepsOrder =
    isLedger(plan) && plan.change !== 'widened' && !world.reloaded.has(index) && !areNamesakes;
  if (key === undefined || !keepsOrder || broker.lanes === 'none') return [];
  return [...world.events.keys()].filter((event) => {
    const published = world.events[event]!;
    // Where the broker feeds the lane, order begins with the first event that it has put there.
    const isKnown = published.knownTo.has(index) || (broker.lanes === 'claims' && plan.change === 'none');
    return published.key === key && isKnown && matches([plan.pattern], published.topic);
  });
}

/** Checks that a handler may begin on this event now. Returns what to call if it runs to its end. */
export function beginInOrder(
  world: World,
  index: number,
  event: number,
  isOver: () => boolean,
  connection: () => object | undefined,
): () => void {
  const { key } = world.events[event]!;
  const events = promised(world, index, key);
  if (!events.includes(event)) return () => {};
  const line = world.line(index, key!);
  const skipped = events.find((earlier) => {
    const { finishedAt, isDead } = world.fate(earlier, index);
    return earlier < event && finishedAt === undefined && !isDead;
  });
  if (event !== events[0]) world.reached.add('order');
  if (skipped !== undefined) world.complaints.push(`L${index} began ${event} before ${skipped} had ended`);
  // A flow's handler is left to finish when its connection is lost.
  const isFlow = world.system.listeners[index]!.pipe.length > 0;
  const mayOverlap = !world.isCalm && isFlow;
  if (line.running && !line.running.isOver() && !mayOverlap)
    world.complaints.push(`L${index} began ${event} while ${line.running.event} ran`);
  line.running = { event, isOver };
  const claim = connection();
  if (!claim) world.complaints.push(`L${index} began ${event} while its process did not have it`);
  return () => {
    if (isOver()) return;
    line.last = event;
    if (!isFlow && connection() !== claim)
      world.complaints.push(`L${index} was not aborted when its process lost ${event}`);
  };
}

/** An event may repeat after a crash, but then those that followed it must too. So each key ends on its last. */
export function ensureLinesEnded(world: World) {
  for (const [index, plan] of world.system.listeners.entries()) {
    // A flow does not repeat what it has finished.
    for (const key of plan.pipe.length > 0 ? [] : ['k0', 'k1']) {
      const last = promised(world, index, key).at(-1);
      if (last === undefined || world.fate(last, index).isDead) continue;
      const { last: ended } = world.line(index, key);
      ensure(ended === last, `The last event of ${key} that L${index} applied is ${ended}, and not ${last}`);
    }
  }
}
