import fc from 'fast-check';
import { VirtualClock } from 'headgate/testing';

/** Decides the order of everything that real time would. */
export interface Schedule {
  /** Picks which pending step ends next. The clock's next timer competes as one more step. */
  scheduler: fc.Scheduler;
  /** How many steps end together in each turn, so that their promise chains interleave. The rest is 1. */
  bursts: number[];
}

export const anySchedule: fc.Arbitrary<Schedule> = fc.record({
  bursts: fc.array(fc.integer({ min: 1, max: 3 }), { maxLength: 6 }),
  // Last, because fast-check 4.11 loses the members after a cloneable one when it shrinks.
  scheduler: fc.scheduler(),
});

/** A system that is still moving after this many turns has a timer that repeats, as the stall warning of a hung bus does. */
const MAX_TURNS = 5000;
const DONE = Promise.resolve();

/** Resolves once every promise that can settle has. On Node, `setImmediate` is much the cheaper way. */
export function drain() {
  return new Promise<void>((resolve) => {
    if (typeof setImmediate === 'function') return void setImmediate(resolve);
    if (typeof MessageChannel === 'undefined') return void setTimeout(resolve);
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(0);
  });
}

/** Owns every wait in a system. When it has none left to end, whatever is unfinished is hung. */
export class Driver {
  readonly clock = new VirtualClock();
  /** Timers of the system's clients, as opposed to the bus's. */
  ownTimers = 0;

  constructor(readonly schedule: Schedule) {}

  step() {
    return this.schedule.scheduler.schedule(DONE);
  }

  sleep(ms: number) {
    this.ownTimers++;
    return new Promise<void>((resolve) =>
      this.clock.schedule(() => {
        this.ownTimers--;
        resolve();
      }, ms),
    );
  }

  /** Ends steps and fires timers until there are none. `atRest` is called between turns. */
  async run(atRest: () => void, maxTurns = MAX_TURNS) {
    const { scheduler, bursts } = this.schedule;
    let ticking = false;
    const tick = () => {
      ticking = false;
      this.clock.fireNext();
    };
    for (let turn = 0; turn < maxTurns; turn++) {
      await drain();
      atRest();
      if (!ticking && this.clock.timerCount > 0) {
        ticking = true;
        void this.step().then(tick);
      }
      if (scheduler.count() === 0) return;
      for (let left = Math.min(bursts[turn] ?? 1, scheduler.count()); left > 0; left--)
        void scheduler.waitOne();
    }
    throw new Error(`Still not at an end after ${maxTurns} turns`);
  }
}
