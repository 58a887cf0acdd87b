import { asyncScheduler, type SchedulerLike } from 'rxjs';
import { Alarm } from '../support/alarm.js';
import { List, type Link } from '../support/list.js';
import { aFunction, check, checkOptions, milliseconds, withMethod, type Rule } from '../support/check.js';

export interface RateOptions<T> {
  /** Gives each key its own window. Keys compare as a Map's do. */
  key?: (value: T) => unknown;
  /** The clock and the timers. The default is `asyncScheduler`. */
  scheduler?: SchedulerLike;
  /** Called with each value that the window costs. */
  onDrop?: (value: T) => void;
}

export const aScheduler: Rule = /* @__PURE__ */ withMethod('an RxJS SchedulerLike', 'schedule', 'now');

export function checkRate<T>(call: string, ms: number, options: RateOptions<T>): void {
  check(call, 'ms', ms, milliseconds(0));
  checkOptions(call, options, { key: aFunction, scheduler: aScheduler, onDrop: aFunction });
}

interface Window<T> {
  readonly key: unknown;
  readonly value: T;
  readonly openedAt: number;
}

/**
 * A time window for each key. All have one length, so the oldest closes first and one timer serves them
 * all. A closed window leaves nothing behind.
 */
export class Windows<T> {
  readonly #byKey = new Map<unknown, Link<Window<T>>>();
  readonly #byAge = new List<Window<T>>();
  readonly #ms: number;
  readonly #scheduler: SchedulerLike;
  readonly #onClose: ((value: T) => void) | undefined;
  readonly #alarm: Alarm;

  constructor(ms: number, scheduler: SchedulerLike = asyncScheduler, onClose?: (value: T) => void) {
    this.#ms = ms;
    this.#scheduler = scheduler;
    this.#onClose = onClose;
    this.#alarm = new Alarm(scheduler, () => {
      this.closeDue();
      this.setTimer();
    });
  }

  has(key: unknown): boolean {
    return this.#byKey.has(key);
  }

  /** Starts the key's window anew, and returns the window that it replaced. */
  open(key: unknown, value: T): { readonly value: T } | undefined {
    const replaced = this.#byKey.get(key);
    replaced?.unsubscribe();
    this.#byKey.set(key, this.#byAge.push({ key, value, openedAt: this.#scheduler.now() }));
    return replaced?.value;
  }

  /** Has the oldest window close by itself, and each later one in turn. */
  setTimer(): void {
    const oldest = this.#byAge.first?.value;
    if (oldest) this.#alarm.ringBy(oldest.openedAt + this.#ms);
    else this.#alarm.clear();
  }

  /** Closes the windows that have run out. If the clock was set back, those from its future close too. */
  closeDue(): void {
    const now = this.#scheduler.now();
    // A window that `onClose` opens is later than `now` too, so the future needs a fresh reading.
    const inFuture = (time: number): boolean => now < time && this.#scheduler.now() < time;
    this.#closeWhile(({ openedAt }) => now >= openedAt + this.#ms || inFuture(openedAt));
  }

  closeAll(): void {
    this.#alarm.clear();
    this.#closeWhile(() => true);
  }

  #closeWhile(due: (window: Window<T>) => boolean): void {
    // Windows that `onClose` opens wait for the next round, or a window of 0 ms could loop for ever.
    for (let left = this.#byAge.size; left > 0; left--) {
      const oldest = this.#byAge.first?.value;
      if (!oldest || !due(oldest)) return;
      this.#byAge.shift();
      this.#byKey.delete(oldest.key);
      this.#onClose?.(oldest.value);
    }
  }
}
