import fc from 'fast-check';
import { ensure, type Claim } from '../claim.js';
import { anySystem, withOneReserver } from '../system/arbitraries.js';
import { anySchedule } from '../system/driver.js';
import { runSystem } from '../system/run.js';
import { verdict, type System } from '../system/system.js';
import { nameOf, outcomeOf, type Delivery } from '../system/trace.js';

/** A listener is admitted after its pipe, so those that shed have none. */
const withShedder = anySystem
  .map(withOneReserver)
  .map(({ listeners: [first, ...rest], ...system }): System => ({
    ...system,
    listeners: [{ ...first!, backpressure: 'drop_newest' as const }, ...rest].map(({ pipe, ...spec }) =>
      pipe && spec.backpressure !== 'drop_newest' ? { ...spec, pipe } : spec,
    ),
  }));

/** A delivery is dropped if and only if its listener is `drop_newest`, and is reached while the bus is saturated and it has no reserved slot free. */
export const dropNewest: Claim = {
  name: 'drop-newest',
  runs: 2500,
  property: fc.asyncProperty(withShedder, anySchedule, async (system, schedule) => {
    const mustDrop = new Set<Delivery>();
    await runSystem(system, schedule, {
      watchReach: true,
      watch(entry, world) {
        if (entry.is !== 'reached') return;
        const { member, event } = entry.delivery;
        if (member.spec.backpressure !== 'drop_newest' || verdict(member.spec, event.value) !== 'accepted')
          return;
        const saturated = world.slotsTaken('shared') >= world.slots || world.bus.stats().waiting > 0;
        const own = world.bus.listeners().find(({ name }) => name === member.name);
        const hasReserve =
          world.slotsTaken('reserved') < (member.spec.reservedSlots ?? 0) && !own?.waitingFor.slot;
        if (saturated && !hasReserve) mustDrop.add(entry.delivery);
      },
      finally({ deliveries }) {
        for (const delivery of deliveries) {
          const dropped = outcomeOf(delivery) === 'backpressureDropped';
          ensure(
            dropped === mustDrop.has(delivery),
            () => `${nameOf(delivery)} was ${dropped ? '' : 'not '}dropped`,
          );
          const atOnce = delivery.settledAt === delivery.reachedAt! + 1 && delivery.attempts.length === 0;
          ensure(!dropped || atOnce, () => `${nameOf(delivery)} did something before it was dropped`);
        }
      },
    });
  }),
};
