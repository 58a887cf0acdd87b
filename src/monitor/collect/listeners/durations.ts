import type { Percentiles } from '../../api-types.js';

/** The upper bounds of a histogram's buckets. */
export const BOUNDS_MS = [1, 5, 25, 100, 250, 1000, 2500, 10_000, 60_000];
/** How many durations the percentiles are taken from. */
export const KEPT = 200;
const scratch = new Uint32Array(KEPT);

/** Counts durations by their size, as a Prometheus histogram does. */
export class Histogram {
  totalMs = 0;
  count = 0;
  /** Each duration is in the first bucket that can hold it, if any can. */
  readonly buckets = BOUNDS_MS.map(() => 0);

  add(ms: number): void {
    this.totalMs += ms;
    this.count++;
    let index = 0;
    while (index < BOUNDS_MS.length && ms > BOUNDS_MS[index]!) index++;
    if (index < BOUNDS_MS.length) this.buckets[index]!++;
  }
}

/** Also keeps the latest durations. Older ones are forgotten, so that the percentiles say how things are now. */
export class Durations extends Histogram {
  /** In whole milliseconds. It is full size from the start, so that memory does not grow with traffic. */
  readonly #values = new Uint32Array(KEPT);

  override add(ms: number): void {
    this.#values[this.count % KEPT] = Math.min(Math.round(ms), 0xffffffff);
    super.add(ms);
  }

  /** By nearest rank, so each figure is a duration that happened. */
  percentiles(): Percentiles | null {
    if (this.count === 0) return null;
    const sorted = scratch.subarray(0, Math.min(this.count, KEPT));
    scratch.set(this.#values);
    sorted.sort();
    const at = (percent: number): number => sorted[Math.ceil((sorted.length * percent) / 100) - 1]!;
    return { p50: at(50), p95: at(95), p99: at(99), max: at(100) };
  }
}
