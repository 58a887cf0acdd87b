import fc from 'fast-check';
import { ensure, type Claim } from '../claim.js';
import { anySystem } from '../system/arbitraries.js';
import { anySchedule } from '../system/driver.js';
import { runSystem } from '../system/run.js';
import { keyOf, matches, verdict } from '../system/system.js';
import { nameOf, outcomeOf, receiptOf, type Attempt, type Entry, type Sent } from '../system/trace.js';
import type { World } from '../system/world.js';

/** Counted from the handlers' side, without asking the bus: those that neither lend nor were given up on. */
function workingHandlers({ live, driver, closing }: World) {
  return [...live].filter(({ delivery, waitsFor, time }) => {
    const { timeoutMs = Infinity, kind } = delivery.member.spec;
    const timedOut = outcomeOf(delivery) === 'timedOut' || driver.clock.now() >= time + timeoutMs;
    const stopped = outcomeOf(delivery) === 'cancelled' && (kind === 'observable' || closing);
    return waitsFor.size === 0 && !timedOut && !stopped;
  });
}

/** Whether a handler waits for this delivery, or for one that stands in its line. */
function isAwaited({ delivery: { member, event } }: Attempt, { events }: World) {
  const { spec } = member;
  const sharesLine = (other: Sent) =>
    spec.mode === 'queued' &&
    matches(spec.pattern, other.topic) &&
    keyOf(spec, other.value) === keyOf(spec, event.value);
  return events.some((other) => other.by && !other.result && (other === event || sharesLine(other)));
}

function slotsAreBounded(entry: Entry, world: World) {
  const { bus, system } = world;
  const taken = bus.running().filter(({ borrowed }) => !borrowed).length;
  ensure(taken <= system.slots, `${taken} slots are taken`);
  if (entry.is === 'started' && world.holding(entry.attempt)?.borrowed) {
    ensure(
      entry.attempt.delivery.member.spec.kind === 'stream' || isAwaited(entry.attempt, world),
      () => `${nameOf(entry.attempt.delivery)} borrowed a slot, and no handler waits for it`,
    );
  }
  if (entry.is !== 'at rest') return;
  const working = workingHandlers(world);
  ensure(
    working.length <= system.slots,
    () => `At work at once: ${working.map((one) => nameOf(one.delivery)).join(', ')}`,
  );
  ensure(taken === system.slots || bus.stats().waiting === 0, 'A slot is free, and a delivery waits for one');
}

/** What a publish must come to, given the load at the instant of the call. */
function expectedAnswer({ by, background }: Sent, world: World) {
  const { backlog, backgroundTasks } = world.bus.stats();
  const { maxBackgroundTasks } = world.system;
  const maxBacklog = world.system.maxBacklog ?? Infinity;
  const inHandler = by && world.holding(by);
  if (world.closing && !inHandler) return 'BusClosedError';
  if (backlog >= (inHandler ? 2 : 1) * maxBacklog) return 'BacklogFullError';
  const headroom =
    maxBackgroundTasks === null || (backgroundTasks < maxBackgroundTasks && backlog < maxBacklog / 2);
  return background && headroom ? 'background' : 'inline';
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
  ensure(
    backlog === unsettled.length,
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
