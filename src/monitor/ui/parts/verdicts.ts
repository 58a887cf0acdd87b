import type { Counts, ListenerReport, ListenerSummary } from '../../api-types.js';
import { count, percent } from './format.js';

const LATE_MS = 1000;

/** Such as `38 (48%)`. */
export const dropText = ({ backpressure_dropped_count: drops, run_count: runs }: ListenerSummary): string =>
  `${count(drops)} (${percent(drops, drops + runs)})`;

/** A `gate` in a pipe drops too, for want of its own semaphore's slots and not of the bus's. */
export const dropsForSlots = ({ steps }: ListenerReport): boolean =>
  steps.some(({ lost }) => lost.backpressure_dropped);

/** Both tests are needed: one drop before the first run is a rate of 100%. */
export const isChronic = (listener: ListenerSummary): boolean =>
  listener.backpressure_dropped_count >= 10 && listener.backpressure_drop_rate >= 0.05;

export const isLate = (listener: ListenerSummary): boolean => listener.late_by_ms >= LATE_MS;

/** It waits now, and for longer than its percentiles tell: they know only of waits that are over. */
export const isWaiting = (listener: ListenerSummary): boolean =>
  listener.waiting_for_ms >= Math.max(LATE_MS, listener.late_by_ms);

/** The wait to show and to sort by, or -1. */
export const waitOf = (listener: ListenerSummary): number =>
  isWaiting(listener) ? listener.waiting_for_ms : (listener.wait_ms?.p95 ?? -1);

export const isHeldUp = (listener: ListenerSummary): boolean => isLate(listener) || isWaiting(listener);

export const isLateForSlots = (report: ListenerReport): boolean =>
  isHeldUp(report) && report.last_wait?.waiting_for.slot !== undefined;

export const failuresOf = (listener: ListenerSummary): number =>
  listener.failed_count + listener.timed_out_count;

/** Left out on purpose, by the listener's mode, windows or pipe. */
export const skippedOf = (listener: ListenerSummary): number =>
  listener.suppressed_count + listener.debounced_count + listener.throttled_count;

/** Lost for want of room: a slot, or a place in the listener's line. */
export const lostOf = (counts: Counts): number =>
  counts.backpressure_dropped_count + counts.queue_dropped_count;
