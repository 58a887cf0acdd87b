import fc from 'fast-check';
import { ensure, type Claim } from '../claim.js';
import { anySystem } from '../system/arbitraries.js';
import { anySchedule } from '../system/driver.js';
import { runSystem } from '../system/run.js';
import { hasLimit, hasStage, keyOf, type ListenerSpec } from '../system/system.js';
import { nameOf, outcomeOf, type Attempt, type Delivery } from '../system/trace.js';
import type { World } from '../system/world.js';

/** Events go out in the order of their publishes, each by priority and then by order of registration. */
function fanOutIsOrdered({ trace }: World) {
  const reached = trace.flatMap((entry) => (entry.is === 'reached' ? entry.delivery : []));
  const priority = ({ member }: Delivery) => member.spec.priority ?? 0;
  for (const [index, next] of reached.slice(1).entries()) {
    const first = reached[index]!;
    const gap =
      next.event.seq - first.event.seq ||
      priority(first) - priority(next) ||
      next.member.addedAt! - first.member.addedAt!;
    ensure(gap > 0, () => `${nameOf(first)} was reached before ${nameOf(next)}`);
  }
}

/** An operator that keeps values may let a later one pass. */
const mayReorder = (spec: ListenerSpec) =>
  hasStage(spec, 'twice', 'batch', 'debounce', 'throttle', 'gate', 'mode') ||
  spec.pipe?.some((stage) => stage.nested || ('mode' in stage && stage.mode === 'parallel'));

/** For each key, a `queued` handler runs in publish order, one call at a time unless one has timed out. */
function linesAreOrdered({ trace, members }: World) {
  for (const member of members.filter(({ spec }) => spec.mode === 'queued' && !mayReorder(spec))) {
    const latest: Attempt[] = [];
    for (const entry of trace) {
      if (entry.is !== 'started' || entry.attempt.delivery.member !== member) continue;
      const { delivery, at, time } = entry.attempt;
      const key = keyOf(member.spec, delivery.event.value);
      const before = latest[key];
      latest[key] = entry.attempt;
      if (!before) continue;
      const pair = () => `${nameOf(before.delivery)} and ${nameOf(delivery)}`;
      ensure(before.delivery.event.seq <= delivery.event.seq, () => `${pair()} ran out of order`);
      const timedOut =
        outcomeOf(before.delivery) === 'timedOut' ||
        time >= before.time + (member.spec.timeoutMs ?? Infinity);
      ensure(before.endedAt! < at || timedOut, () => `${pair()} overlapped`);
    }
  }
}

/** With no line, window or pause before the gate, a delivery asks for its slot as it is reached. */
const asksOnArrival = ({ member: { spec } }: Delivery) =>
  spec.mode !== 'queued' && spec.debounceMs === undefined && !hasLimit(spec) && !spec.pipe && !spec.pauses;

function gateIsFair({ deliveries }: World, tookSlot: Attempt[]) {
  for (const taker of tookSlot) {
    for (const other of deliveries.filter(asksOnArrival)) {
      const overtaken =
        other.reachedAt! < taker.delivery.reachedAt! && (other.attempts[0]?.at ?? 0) > taker.at;
      ensure(!overtaken, () => `${nameOf(taker.delivery)} took a slot ahead of ${nameOf(other)}`);
    }
  }
}

/** Fan-out goes by priority, a `queued` line by publish order, and the gate first come, first served. */
export const order: Claim = {
  name: 'order',
  runs: 2500,
  property: fc.asyncProperty(anySystem, anySchedule, async (system, schedule) => {
    const tookSlot: Attempt[] = [];
    await runSystem(system, schedule, {
      watchReach: true,
      watch(entry, world) {
        // A stream's body starts a moment after it has its slot, and by then a loan may have become its own.
        if (entry.is !== 'started' || entry.attempt.delivery.member.spec.kind === 'stream') return;
        const { borrowed, reserved } = world.holding(entry.attempt) ?? {};
        if (!borrowed && !reserved) tookSlot.push(entry.attempt);
      },
      finally(world) {
        fanOutIsOrdered(world);
        linesAreOrdered(world);
        gateIsFair(world, tookSlot);
      },
    });
  }),
};
