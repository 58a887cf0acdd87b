import type { Unsubscribable } from 'rxjs';
import type { Clock } from '../support/clock.js';
import type { Job, Work } from './job.js';
import type { Step } from './lines.js';
import type { HoldKind, Ticket } from './ticket.js';
import { Windows } from './windows.js';

/** A job's wait in a window or a batch. */
class Held implements Work {
  constructor(
    private readonly ticket: Ticket | undefined,
    readonly heldIn: HoldKind,
    private readonly place: Unsubscribable,
    readonly endBatch: (() => void) | undefined,
  ) {}

  unsubscribe(): void {
    this.place.unsubscribe();
    this.ticket?.hold(this.heldIn, -1);
  }
}

/** Keeps a job in a window or a batch until its `stopWork`, which also gives up `place`. */
export function hold(job: Job<unknown>, kind: HoldKind, place: Unsubscribable, endBatch?: () => void): void {
  job.waited = true;
  job.work = new Held(job.ticket, kind, place, endBatch);
  job.ticket?.hold(kind, 1);
}

/** Passes on a job whose window has ended, unless its ticket keeps it a little longer. */
export function leaveWindow<T>(job: Job<T>, pass: Step<T>): void {
  if (!job.ticket?.keeps?.(job, () => pass(job))) pass(job);
}

/** A rule that may keep jobs for a time. */
export interface Holder<T> {
  readonly push: Step<T>;
  /** Passes on all that it holds. */
  flush(): void;
  /** What it does when its source completes. The default is `flush`. */
  readonly complete?: () => void;
}

/** The debounce rule: passes a job on once its key has been quiet for `ms`. */
export function debouncer<T>(
  ms: number,
  clock: Clock,
  pass: Step<T>,
  onEmpty?: () => void,
): Holder<T> & { windows: Windows<Job<T>> } {
  const windows = new Windows<Job<T>>(ms, clock, (job) => {
    job.stopWork();
    leaveWindow(job, pass);
  });
  return {
    windows,
    push(job) {
      if (job.ticket?.redelivery === 'handler') return pass(job);
      const replaced = windows.get(job.key);
      const window = windows.open(job.key, job);
      hold(job, 'window', {
        unsubscribe() {
          window.unsubscribe();
          if (windows.size === 0) onEmpty?.();
        },
      });
      windows.setTimer();
      replaced?.settle('debounced');
    },
    flush: () => windows.closeAll(),
  };
}

/** A throttle's window, with the job that is to end it. */
export interface ThrottleWindow<T> {
  last?: Job<T> | undefined;
}

/**
 * The throttle rule: passes a job on and opens its key's window, or gives the job to `refuse` while that is
 * open. Windows with no timer close when the next job arrives.
 */
export function throttler<T>(
  windows: Windows<ThrottleWindow<T>>,
  timed: boolean,
  pass: Step<T>,
  refuse: (job: Job<T>, window: ThrottleWindow<T>) => void = (job): void => job.settle('throttled'),
): Step<T> {
  return (job) => {
    if (!timed) windows.closeDue();
    if (job.outcome) return;
    if (job.ticket?.redelivery) return pass(job);
    const window = windows.get(job.key);
    if (window) return refuse(job, window);
    windows.open(job.key, {});
    pass(job);
    if (timed) windows.setTimer();
  };
}
