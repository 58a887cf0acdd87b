import fc from 'fast-check';
import { ensure, type Claim } from '../claim.js';
import { hangProneSystem } from '../system/arbitraries.js';
import { anySchedule, drain } from '../system/driver.js';
import { runSystem } from '../system/run.js';
import { nameOf } from '../system/trace.js';
import type { World } from '../system/world.js';

/** No step and no timer is left, so whatever is unfinished now stays so for ever. */
async function everythingFinished({ bus, live, events, unfinishedClients, projects, closing }: World) {
  const stuck = [...live].map(
    ({ delivery, waitsFor }) =>
      `${nameOf(delivery)} waits for #${[...waitsFor].map(({ seq }) => seq).join(', #')}`,
  );
  ensure(stuck.length === 0, `Deadlock: ${stuck.join('; ')}`);
  for (const { seq, result } of events) ensure(result, () => `The publish of #${seq} never settled`);
  ensure(projects === 0, 'A project never finished');
  ensure(unfinishedClients === 0, 'A client never finished');
  ensure(!closing || closing.result, 'shutdown() never resolved');
  ensure(await Promise.race([bus.idle().then(() => true), drain()]), 'idle() never resolved');
}

const everyPublishFinishes = (ambient: boolean) =>
  fc.asyncProperty(hangProneSystem, anySchedule, async (system, schedule) => {
    await runSystem(system, schedule, { ambient, unobserved: true, finally: everythingFinished });
  });

/** Every publish, handler, `idle()` and `shutdown()` finishes, on any platform, through `ctx.publish`. */
export const noDeadlock: Claim = { name: 'no-deadlock', runs: 5000, property: everyPublishFinishes(false) };

/** The same when handlers call `bus.publish`. It needs AsyncLocalStorage. */
export const noDeadlockAmbient: Claim = {
  name: 'no-deadlock-ambient',
  runs: 3000,
  property: everyPublishFinishes(true),
};
