import { GCProfiler } from 'node:v8';

/** Async no-op handlers that count their calls, so that a contender cannot win by skipping work. */
export function countedHandlers() {
  let calls = 0;
  return {
    make: () => async () => {
      calls++;
    },
    expect(count) {
      if (calls !== count) throw new Error(`Expected ${count} handler calls, but saw ${calls}`);
    },
  };
}

/** Runs `work` once, and returns its CPU time and wall time for each of `count` items, in nanoseconds. */
export async function timeEach(count, work) {
  const cpu = process.cpuUsage();
  const began = performance.now();
  await work();
  const wall = performance.now() - began;
  const { user, system } = process.cpuUsage(cpu);
  return { cpu: ((user + system) * 1e3) / count, wall: (wall * 1e6) / count };
}

/** Runs `work` once, and returns the bytes that it allocates for each item: those collected, and those left. */
async function allocatedEach(count, work) {
  const profiler = new GCProfiler();
  const before = process.memoryUsage().heapUsed;
  profiler.start();
  await work();
  const used = ({ heapStatistics }) => heapStatistics.usedHeapSize;
  const collected = profiler
    .stop()
    .statistics.reduce((sum, gc) => sum + used(gc.beforeGC) - used(gc.afterGC), 0);
  return (collected + process.memoryUsage().heapUsed - before) / count;
}

const WARM_UPS = 5;
const TIMED = 7;
/** How often `steadyCost` runs its work. */
export const PASSES = WARM_UPS + TIMED + 1;

/** The times of the median of several short passes, after a warm-up, and what one more pass allocates. */
export async function steadyCost(count, work) {
  const passes = [];
  while (passes.length < WARM_UPS + TIMED) passes.push(await timeEach(count, work));
  const median = passes.slice(WARM_UPS).sort((a, b) => a.cpu - b.cpu)[TIMED >> 1];
  return { ...median, allocated: await allocatedEach(count, work) };
}

/** The bytes that survive a full collection. */
export function retainedHeap() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

export const percentile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
