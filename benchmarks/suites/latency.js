import { createBus } from 'headgate';
import { VirtualClock } from 'headgate/testing';
import { timer } from 'rxjs';
import { percentile } from '../measure.js';

export const rounds = 1;

const SLOTS = 50;
const MEAN_RUN_MS = 10;
const ALARM_EVERY_MS = 50;

/**
 * Waiting is set by the queue, not by the CPU, so this runs on a virtual clock: ten seconds of random
 * arrivals that nobody awaits, at a share of what the slots can do, with random run times. An alarm comes at
 * a steady pace, and takes a millisecond.
 */
export function measure({ load, reservedSlots }, scale) {
  let seed = 1;
  const exponential = (mean) => -mean * Math.log((seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647);
  const clock = new VirtualClock();
  const bus = createBus({ scheduler: clock, maxConcurrentDispatches: SLOTS, stallWarningMs: null });
  const waits = { job: [], alarm: [] };
  bus.on('job', () => timer(exponential(MEAN_RUN_MS), clock));
  bus.on('alarm', () => timer(1, clock), { reservedSlots });
  bus.activity$.subscribe(({ topic, waitMs }) => waits[topic].push(waitMs));

  let published = 0;
  let alarms = 0;
  for (let time = 0; time < 10_000 * scale; time += exponential(MEAN_RUN_MS / SLOTS / load)) {
    while (clock.fireNext(time));
    clock.moveTo(time);
    void bus.publish('job', published++);
    if (time >= alarms * ALARM_EVERY_MS) void bus.publish('alarm', alarms++);
  }
  while (clock.fireNext());
  const settled = waits.job.length + waits.alarm.length;
  if (settled !== published + alarms)
    throw new Error(`Expected ${published + alarms} deliveries, but saw ${settled}`);
  return {
    p50: percentile(waits.job, 0.5),
    p99: percentile(waits.job, 0.99),
    alarm: percentile(waits.alarm, 0.99),
  };
}

export const rows = [
  ...[0.9, 2].flatMap((load) =>
    ['p50', 'p99'].map((figure) => ({
      work: `Wait at ${load * 100}% load, ${figure}`,
      ours: { load },
      figure,
    })),
  ),
  { work: "An alarm's wait at 200% load, p99", ours: { load: 2 }, figure: 'alarm' },
  { work: 'The same with a reserved slot', ours: { load: 2, reservedSlots: 1 }, figure: 'alarm' },
].map((row) => ({ ...row, unit: 'ms' }));
