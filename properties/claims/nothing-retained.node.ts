import fc from 'fast-check';
import { collectGarbage } from '../../test/support/garbage.js';
import { ensure, type Claim } from '../claim.js';
import { anySystem } from '../system/arbitraries.js';
import { anySchedule, drain, type Schedule } from '../system/driver.js';
import { runSystem } from '../system/run.js';
import { hasAborts, type System } from '../system/system.js';

const MAX_ROUNDS = 50;

/** Runs a system, keeps its bus with the listeners on it, and lets go of all else. */
async function leftovers([system, schedule]: [System, Schedule]) {
  // A throttle or an idle rate limit holds no timer, so by design it keeps the keys of its last window.
  const listeners = system.listeners.map(
    ({ throttleMs: _throttleMs, keyRateLimit: _rate, pipe, ...spec }) => ({
      ...spec,
      // `scan` keeps its latest value, as it should. `auditTime` keeps an aborted one until the next comes.
      ...(pipe && {
        pipe: pipe.filter(({ op }) => op !== 'scan' && !(op === 'auditTime' && hasAborts(system))),
      }),
    }),
  );
  const world = await runSystem({ ...system, listeners }, schedule, { unobserved: true });
  const keys = world.keys.splice(0).map((key) => new WeakRef(key));
  // A stream's loop, like any `for await`, may keep its latest item. That leads to the events before it.
  const hasStream = listeners.some(({ kind }) => kind === 'stream');
  const payloads = world.events.splice(0).flatMap((event) => (hasStream ? [] : new WeakRef(event)));
  world.trace.length = world.deliveries.length = 0;
  for (const passages of world.members.flatMap(({ passed }) => passed)) passages.length = 0;
  return { bus: world.bus, keys, payloads };
}

/** The garbage collector can take every key and payload from an idle bus. Each case is a batch, to share one collection. */
export const nothingRetained: Claim = {
  name: 'nothing-retained',
  runs: 10,
  otherCases: 'batches',
  property: fc.asyncProperty(
    fc.array(fc.tuple(anySystem, anySchedule), { minLength: 1, maxLength: 60, size: 'max' }),
    async (batch) => {
      const idle = [];
      for (const one of batch) idle.push(await leftovers(one));
      // The compiler's background jobs hold on to objects for a moment. A leak outlasts every round.
      for (let round = 0; round < MAX_ROUNDS; round++) {
        await drain();
        collectGarbage();
        if (!idle.some(({ keys, payloads }) => [...keys, ...payloads].some((ref) => ref.deref()))) break;
      }
      for (const { bus, keys, payloads } of idle) {
        ensure(bus.stats().backlog === 0, 'The bus is not idle');
        ensure(!keys.some((key) => key.deref()), 'An idle bus refers to a key');
        ensure(!payloads.some((payload) => payload.deref()), 'An idle bus refers to a payload');
      }
    },
  ),
};
