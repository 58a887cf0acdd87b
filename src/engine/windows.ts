import type { Unsubscribable } from 'rxjs';
import { Alarm } from '../support/alarm.js';
import type { Clock } from '../support/clock.js';
import { List, type Link } from '../support/list.js';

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
  readonly #clock: Clock;
  readonly #onClose: (value: T, key: unknown) => void;
  readonly #needsTimer: () => boolean;
  readonly #alarm: Alarm;

  /** @param needsTimer While it says no, windows close only at `closeDue`, and nothing keeps a process alive. */
  constructor(
    ms: number,
    clock: Clock,
    onClose: (value: T, key: unknown) => void,
    needsTimer = (): boolean => true,
  ) {
    this.#ms = ms;
    this.#clock = clock;
    this.#onClose = onClose;
    this.#needsTimer = needsTimer;
    this.#alarm = new Alarm(clock, (now) => this.closeDue(now));
  }

  get size(): number {
    return this.#byKey.size;
  }

  get(key: unknown): T | undefined {
    return this.#byKey.get(key)?.value.value;
  }

  /** Starts the key's window anew. Unsubscribing removes that window, unless another has replaced it. */
  open(key: unknown, value: T): Unsubscribable {
    const link = this.#byAge.push({ key, value, openedAt: this.#clock.now() });
    this.#byKey.get(key)?.unsubscribe();
    this.#byKey.set(key, link);
    return { unsubscribe: () => this.#byKey.get(key) === link && this.delete(key) };
  }

  /** Removes the key's window, without `onClose`. */
  delete(key: unknown): void {
    this.#byKey.get(key)?.unsubscribe();
    this.#byKey.delete(key);
    if (this.size === 0) this.#alarm.clear();
  }

  /** Has the oldest window close by itself, and each later one in turn. */
  setTimer(): void {
    const oldest = this.#byAge.first?.value;
    if (oldest && this.#needsTimer()) this.#alarm.ringBy(oldest.openedAt + this.#ms);
    else this.#alarm.clear();
  }

  /** Closes the windows that have run out. If the clock was set back, those from its future close too. */
  closeDue(now = this.#clock.now()): void {
    // A window that `onClose` opens is later than `now` too, so the future needs a fresh reading.
    const inFuture = (time: number): boolean => now < time && this.#clock.now() < time;
    this.#closeWhile(({ openedAt }) => now >= openedAt + this.#ms || inFuture(openedAt));
  }

  closeAll(): void {
    this.#closeWhile(() => true);
  }

  #closeWhile(due: (window: Window<T>) => boolean): void {
    // Windows that `onClose` opens wait for the next round, or a window of 0 ms could loop for ever.
    for (let left = this.size, oldest; left-- > 0 && (oldest = this.#byAge.first?.value) && due(oldest);) {
      this.delete(oldest.key);
      this.#onClose(oldest.value, oldest.key);
    }
    this.setTimer();
  }
}
