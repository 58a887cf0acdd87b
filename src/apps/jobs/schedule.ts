import type { Calendar } from './calendars.js';
import type { JobTimer } from './job-timer.js';

/** `words` says it to a person, and tells whether a later version has the same schedule. */
export type RepeatingSchedule = { readonly words: string } & (
  { readonly everyMs: number } | { readonly calendar: Calendar }
);

/** When a job runs. */
export type Schedule = RepeatingSchedule | { readonly words: string; readonly delayMs: number };

export const repeats = (schedule: Schedule): schedule is RepeatingSchedule => !('delayMs' in schedule);

/** Where a repeating job stands: it has dealt with all its times up to `after`. */
export interface Progress {
  readonly schedule: string;
  readonly after: number;
}

const FREQUENT_MS = 60_000;

/** Whether a run that a restart loses would be followed by another within a minute. */
export function isFrequent(schedule: RepeatingSchedule, after: number, next: number | null): boolean {
  if ('everyMs' in schedule) return schedule.everyMs < FREQUENT_MS;
  if (next === null || next - after >= FREQUENT_MS) return false;
  return (schedule.calendar.next(next) ?? Infinity) - next < FREQUENT_MS;
}

/**
 * Starts a timer that goes on from `after`. It rings at once for a time that is at most `graceMs` ago.
 * Returns the first time that is longer ago than that, if there is one.
 */
export function resume(
  timer: JobTimer,
  schedule: RepeatingSchedule,
  { after, now, graceMs }: Record<'after' | 'now' | 'graceMs', number>,
): number | undefined {
  const earliest = now - graceMs;
  if ('everyMs' in schedule) {
    const { everyMs } = schedule;
    const first = Math.min(after, now) + everyMs;
    const latest = first + Math.max(Math.floor((now - first) / everyMs), 0) * everyMs;
    timer.every(everyMs, latest >= earliest ? latest : latest + everyMs);
    return first < earliest ? first : undefined;
  }
  const { calendar } = schedule;
  const first = calendar.next(after) ?? Infinity;
  const inGrace = first < earliest ? (calendar.next(earliest - 1) ?? Infinity) : first;
  timer.after = Math.max(after, earliest - 1);
  timer.follow(calendar, inGrace <= now ? inGrace : undefined);
  return first < earliest ? first : undefined;
}
