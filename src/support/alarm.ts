import type { Subscription } from 'rxjs';
import type { Clock } from './clock.js';

export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** One timer that many deadlines share. When it rings, its owner sets it again for the next one. */
export class Alarm {
  readonly #clock: Clock;
  readonly #ring: (now: number) => void;
  #timer: Subscription | undefined;
  #due = Infinity;

  /** @param ring Gets the time, which is never before the one that the alarm was set for. */
  constructor(clock: Clock, ring: (now: number) => void) {
    this.#clock = clock;
    this.#ring = ring;
  }

  /** Makes sure that the alarm rings no later than `due`, a time on its clock. */
  ringBy(due: number): void {
    if (due >= this.#due) return;
    this.clear();
    this.#due = due;
    const clock = this.#clock;
    const left = Math.max(0, due - clock.now());
    this.#timer = clock.scheduler.schedule(
      () => {
        this.clear();
        const now = clock.now();
        // A real timer can be up to a millisecond early. Any other is believed, whatever the clock says.
        if (now < due && (left > LONGEST_TIMER_MS || (clock.isReal && due - now < 2))) this.ringBy(due);
        else this.#ring(Math.max(now, due));
      },
      Math.min(clock.isReal ? Math.ceil(left) : left, LONGEST_TIMER_MS),
    );
  }

  clear(): void {
    if (!this.#timer) return;
    this.#timer.unsubscribe();
    this.#timer = undefined;
    this.#due = Infinity;
  }
}
