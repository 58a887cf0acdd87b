import fc from 'fast-check';
import { ensure, type Claim } from '../claim.js';
import { anySystem } from '../system/arbitraries.js';
import { anySchedule } from '../system/driver.js';
import { runSystem } from '../system/run.js';
import { canStall, hasLimit, hasStage, keyOf, matches, verdict } from '../system/system.js';
import { nameOf, outcomeOf, receiptOf, type Attempt, type Entry, type Sent } from '../system/trace.js';
import type { World } from '../system/world.js';

/** Whether a handler waits for this delivery, or for one in its line or its batch. */
function isAwaited({ delivery: { member, event } }: Attempt, { events }: World) {
  const { spec } = member;
  const sharesLine = (other: Sent) =>
    matches(spec.pattern, other.topic) &&
    (hasLimit(spec) ||
      spec.pipe ||
      (spec.mode === 'queued' && keyOf(spec, other.value) === keyOf(spec, event.value)));
  return events.some((other) => other.by && !other.result && (other === event || sharesLine(other)));
}

function slotsAreBounded(entry: Entry, world: World) {
  const { bus, system } = world;
  const taken = world.slotsTaken('shared');
  ensure(taken <= world.mostSlots, `${taken} slots are taken`);
  // A stream's body starts a moment after it has its slot.
  if (entry.is === 'started' && entry.attempt.delivery.member.spec.kind !== 'stream') {
    const { borrowed, reserved } = world.holding(entry.attempt) ?? {};
    const name = nameOf(entry.attempt.delivery);
    ensure(
      !borrowed || isAwaited(entry.attempt, world),
      `${name} borrowed a slot, and no handler waits for it`,
    );
    ensure(borrowed || reserved || taken <= world.slots, `${name} took a slot past the limit`);
  }
  if (entry.is !== 'at rest') return;
  const working = world.unfinished().filter(({ waitsFor }) => waitsFor.size === 0);
  const reserved = system.listeners.reduce((sum, { reservedSlots = 0 }) => sum + reservedSlots, 0);
  ensure(
    working.length <= world.mostSlots + reserved,
    () => `At work at once: ${working.map((one) => nameOf(one.delivery)).join(', ')}`,
  );
  ensure(taken >= world.slots || bus.stats().waiting === 0, 'A slot is free, and a delivery waits for one');
}

const OR_REFUSED = ', or BacklogFullError';

/** What a publish must come to, given the load at the instant of the call. */
function expectedAnswer({ by, background }: Sent, world: World) {
  const { backlog, backgroundTasks } = world.bus.stats();
  const { maxBackgroundTasks } = world.system;
  const maxBacklog = world.system.maxBacklog ?? Infinity;
  const inHandler = by && world.holding(by);
  if (world.closing && !inHandler) return 'BusClosedError';
  const isFull = backlog >= (inHandler ? 2 : 1) * maxBacklog;
  const stalled = world.members.filter(
    ({ spec, name }) =>
      canStall(spec) && world.bus.stats().listeners.some((one) => one.name === name && one.pending > 0),
  );
  const headroom =
    maxBackgroundTasks === null || (backgroundTasks < maxBackgroundTasks && backlog < maxBacklog / 2);
  const taken = background && headroom ? 'background' : 'inline';
  // An event that stalled deliveries may be waiting for has a quarter more room.
  if (isFull && !inHandler && stalled.length > 0 && backlog < maxBacklog * 1.25) return taken + OR_REFUSED;
  return isFull ? 'BacklogFullError' : taken;
}

function loadIsBounded(entry: Entry, { bus, system, members, deliveries }: World) {
  const { backlog, backgroundTasks } = bus.stats();
  ensure(backgroundTasks <= (system.maxBackgroundTasks ?? Infinity), `${backgroundTasks} background tasks`);
  // One short of twice the limit, and then one fan-out: every listener, and the trace's own observer.
  ensure(backlog <= 2 * (system.maxBacklog ?? Infinity) + members.length, `The backlog is ${backlog}`);
  if (entry.is !== 'at rest') return;
  const unsettled = deliveries.filter(
    (one) => !outcomeOf(one) && verdict(one.member.spec, one.event.value) !== 'rejected',
  );
  // An event that a pipe filters out is no delivery.
  const least = unsettled.filter(({ member }) => !hasStage(member.spec, 'even value')).length;
  ensure(
    least <= backlog && backlog <= unsettled.length,
    `The backlog is ${backlog}, with ${unsettled.length} deliveries unsettled`,
  );
}

/** Slots, background tasks and the backlog stay within their limits, and each limit acts exactly at its edge. */
export const bounds: Claim = {
  name: 'bounds',
  runs: 2000,
  property: fc.asyncProperty(anySystem, anySchedule, async (system, schedule) => {
    const expected: string[] = [];
    await runSystem(system, schedule, {
      watchReach: true,
      watch(entry, world) {
        if (entry.is === 'started' || entry.is === 'at rest') slotsAreBounded(entry, world);
        if (entry.is === 'fanning out' || entry.is === 'at rest') loadIsBounded(entry, world);
        if (entry.is === 'publishing') expected.push(expectedAnswer(entry.event, world));
        if (entry.is !== 'answered') return;
        const { seq, result } = entry.event;
        const answer = receiptOf(entry.event)?.delivery ?? (result as Error).name;
        // A handler that a shutdown's timeout aborts still has its slot, on a bus that has closed.
        if (answer === 'BusClosedError' && world.closing && entry.event.by?.aborted) expected[seq] = answer;
        if (expected[seq]!.endsWith(OR_REFUSED) && expected[seq]!.includes(answer)) expected[seq] = answer;
        ensure(answer === expected[seq], `#${seq} came to ${answer}, and not ${expected[seq]}`);
      },
      finally({ bus, events }) {
        const { refused, inlineFallbacks } = bus.stats();
        const fellBack = events.filter(({ background, seq }) => background && expected[seq] === 'inline');
        ensure(
          refused === expected.filter((one) => one === 'BacklogFullError').length,
          'refused is miscounted',
        );
        ensure(inlineFallbacks === fellBack.length, 'inlineFallbacks is miscounted');
      },
    });
  }),
};
