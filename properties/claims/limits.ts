import fc from 'fast-check';
import { ensure, type Claim } from '../claim.js';
import { anySystem, limitedSystem } from '../system/arbitraries.js';
import { anySchedule } from '../system/driver.js';
import { runSystem } from '../system/run.js';
import { keyOf, type Action, type System } from '../system/system.js';
import type { Attempt, Entry, Member } from '../system/trace.js';
import type { World } from '../system/world.js';

function keepsItsConcurrency(member: Member, world: World) {
  const { concurrency = Infinity, keyConcurrency = Infinity } = member.spec;
  const keys = world
    .unfinished()
    .filter(({ delivery }) => delivery.member === member)
    .map(({ delivery }) => keyOf(member.spec, delivery.event.value));
  ensure(keys.length <= concurrency, `${member.name} runs ${keys.length} at once`);
  for (const key of keys) {
    const count = keys.filter((other) => other === key).length;
    ensure(count <= keyConcurrency, `${member.name} runs ${count} of one key at once`);
  }
}

function keepsItsRates({ delivery: { member, event }, time: now }: Attempt, starts: Attempt[]) {
  const { spec, name } = member;
  // A stream's body starts a moment after its turn has come, and a timer may fire in between.
  if (spec.kind === 'stream') return;
  ensure(!member.isPaused, `${name} started during a pause`);
  const own = starts.filter(({ delivery }) => delivery.member === member);
  const ofKey = own.filter(({ delivery }) => keyOf(spec, delivery.event.value) === keyOf(spec, event.value));
  for (const [rate, counted] of [
    [spec.rateLimit, own],
    [spec.keyRateLimit, ofKey],
  ] as const) {
    const inWindow = counted.filter(({ time }) => time > now - (rate?.perMs ?? 0)).length;
    ensure(inWindow <= (rate?.limit ?? 0), `${name} started ${inWindow} times in ${rate?.perMs} ms`);
  }
}

/** A limit makes a delivery wait only while it is reached, and a free reserved slot is taken. */
function nobodyWaitsNeedlessly(world: World) {
  for (const { name, options, waitingFor } of world.bus.listeners()) {
    const { slot = 0, retry = 0, rateLimit = 0, reader = 0, pause = 0, concurrency = 0 } = waitingFor;
    ensure(
      pause === 0 || world.members.find((member) => member.name === name)!.isPaused,
      `${name} waits with no pause`,
    );
    const running = world.bus.running().filter(({ listener }) => listener === name).length;
    ensure(
      concurrency === 0 || running + slot + retry + rateLimit + reader + pause >= options.concurrency!,
      `${name} waits below its concurrency`,
    );
    ensure(
      slot === 0 || world.slotsTaken('reserved') >= (options.reservedSlots ?? 0),
      `${name} waits for a slot while a reserved one is free`,
    );
  }
}

/** `concurrency`, `keyConcurrency`, the rate limits, a pause and `reservedSlots` are never passed, and act only at their edge. */
export const limits: Claim = {
  name: 'limits',
  runs: 2500,
  property: fc.asyncProperty(limitedSystem, anySchedule, async (system, schedule) => {
    const starts: Attempt[] = [];
    const reserved = system.listeners.reduce((sum, { reservedSlots = 0 }) => sum + reservedSlots, 0);
    await runSystem(system, schedule, {
      watch(entry: Entry, world) {
        if (entry.is === 'started') {
          starts.push(entry.attempt);
          keepsItsRates(entry.attempt, starts);
          ensure(world.slotsTaken('reserved') <= reserved, 'More reserved slots are taken than there are');
        }
        if (entry.is !== 'at rest') return;
        for (const member of world.members) keepsItsConcurrency(member, world);
        nobodyWaitsNeedlessly(world);
      },
    });
  }),
};

const unawaited = (script: Action[]) =>
  script.map((action): Action => (action.do === 'publish' ? { ...action, wait: 'never' } : action));

const fireAndForget = anySystem.map((system): System => ({
  ...system,
  listeners: system.listeners.map((spec) => ({
    ...spec,
    script: [...unawaited(spec.script), { do: 'step' }],
  })),
}));

/** Where no handler awaits its publishes, each shared slot runs at most two handlers, and a reserved slot one. */
export const twiceTheSlots: Claim = {
  name: 'twice-the-slots',
  runs: 1000,
  property: fc.asyncProperty(fireAndForget, anySchedule, async (system, schedule) => {
    await runSystem(system, schedule, {
      unobserved: true,
      watch(entry, world) {
        if (entry.is !== 'started') return;
        const running = world.bus.running();
        const onShared = running.filter(({ reserved }) => !reserved).length;
        ensure(onShared <= 2 * world.mostSlots, `${onShared} handlers run on ${world.mostSlots} slots`);
        ensure(!running.some(({ reserved, borrowed }) => reserved && borrowed), 'A reserved slot was lent');
      },
    });
  }),
};
