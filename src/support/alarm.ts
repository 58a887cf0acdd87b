import type { Subscription } from 'rxjs';
import type { Clock } from './clock.js';
import { nextTurn } from './next-turn.js';

export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** After this many rests, an alarm keeps its timer for the remainder of the turn. */
const EAGER_RESTS = 32;

/** One timer that many deadlines share. When it rings, its owner sets it again for the next one. */
export class Alarm {
  readonly #clock: Clock;
  readonly #ring: (now: number) => void;
  #timer: Subscription | undefined;
  #due = Infinity;
  #rests = 0;
  #isResting = false;

  /** @param ring Gets the time, which is never before the one that the alarm was set for. */
  constructor(clock: Clock, ring: (now: number) => void) {
    this.#clock = clock;
    this.#ring = ring;
  }

  /** Makes sure that the alarm rings no later than `due`, a time on its clock. */
  ringBy(due: number): void {
    this.#isResting = false;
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
        if (now < due && (left > LONGEST_TIMER_MS || (clock.isSystem && due - now < 2))) this.ringBy(due);
        else this.#ring(Math.max(now, due));
      },
      Math.min(clock.isSystem ? Math.ceil(left) : left, LONGEST_TIMER_MS),
    );
  }

  /**
   * `clear`, for an owner that runs out of deadlines very often and can bear a ring for nothing. A timer costs
   * more than a whole delivery, so a long run of quick ones shares one.
   */
  rest(): void {
    if (!this.#timer) return;
    this.#isResting = true;
    if (!this.#clock.isSystem || ++this.#rests < EAGER_RESTS) return this.clear();
    if (this.#rests > EAGER_RESTS) return;
    void nextTurn().then(() => {
      this.#rests = 0;
      if (this.#isResting) this.clear();
    });
  }

  clear(): void {
    if (!this.#timer) return;
    this.#timer.unsubscribe();
    this.#timer = undefined;
    this.#due = Infinity;
  }
}
