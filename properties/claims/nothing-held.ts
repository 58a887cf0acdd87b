import fc from 'fast-check';
import { ensure, type Claim } from '../claim.js';
import { anySystem } from '../system/arbitraries.js';
import { anySchedule } from '../system/driver.js';
import { runSystem } from '../system/run.js';
import { hasStockTimer } from '../system/system.js';
import type { Entry, Sent } from '../system/trace.js';
import type { World } from '../system/world.js';

function idleBusHoldsNoTimer(entry: Entry, { bus, driver, projects, system }: World) {
  // RxJS's own timer runs on when its event is cancelled.
  if (entry.is !== 'at rest' || system.listeners.some(hasStockTimer)) return;
  const { backlog, inFlight } = bus.stats();
  const timers = driver.clock.timerCount - driver.ownTimers;
  // A cancelled `project` keeps its timeout for as long as it runs.
  ensure(backlog + inFlight + projects > 0 || timers === 0, `The bus is idle, and holds ${timers} timers`);
}

/** No count shows a leaked slot, so this asks for all of them, and for one more. */
function everySlotIsFree(world: World) {
  const { bus, slots, members, closing } = world;
  const { inFlight, waiting, backlog, backgroundTasks } = bus.stats();
  const held = { inFlight, waiting, backlog, backgroundTasks };
  ensure(
    Object.values(held).every((count) => count === 0),
    `The bus still holds ${JSON.stringify(held)}`,
  );
  if (closing) return;

  for (const member of members) world.unsubscribe(member);
  let started = 0;
  const holdSlot = () => new Promise(() => started++);
  for (let slot = 0; slot <= slots; slot++) bus.on('probe', holdSlot);
  void bus.publish('probe', {} as Sent);
  ensure(started === slots, `${started} of ${slots} slots are free`);
}

/** An idle bus holds no timer, no slot and no count. `nothing-retained` covers keys and payloads. */
export const nothingHeld: Claim = {
  name: 'nothing-held',
  runs: 2500,
  property: fc.asyncProperty(anySystem, anySchedule, async (system, schedule) => {
    await runSystem(system, schedule, {
      unobserved: true,
      stallWarningMs: 50,
      watch: idleBusHoldsNoTimer,
      finally: everySlotIsFree,
    });
  }),
};
