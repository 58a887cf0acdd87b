import type { Percentiles } from '../../api-types.js';

const KEPT = 200;
const scratch = new Uint32Array(KEPT);

/** The latest durations. Older ones are forgotten, so that the figures say how things are now. */
export class RecentTimes {
  /** Of every duration that there has been. */
  totalMs = 0;
  /** In whole milliseconds. It is full size from the start, so that memory does not grow with traffic. */
  readonly #values = new Uint32Array(KEPT);
  #count = 0;

  add(ms: number): void {
    this.totalMs += ms;
    this.#values[this.#count++ % KEPT] = Math.min(Math.round(ms), 0xffffffff);
  }

  /** By nearest rank, so each figure is a duration that happened. */
  percentiles(): Percentiles | null {
    if (this.#count === 0) return null;
    const sorted = scratch.subarray(0, Math.min(this.#count, KEPT));
    scratch.set(this.#values);
    sorted.sort();
    const at = (percent: number): number => sorted[Math.ceil((sorted.length * percent) / 100) - 1]!;
    return { p50: at(50), p95: at(95), p99: at(99), max: at(100) };
  }
}
