import { Alarm } from '../../support/alarm.js';
import type { Clock } from '../../support/clock.js';

const MIN_WARNING_INTERVAL_MS = 60_000;
/** After that the timer stops, so a scheduler that runs until no timer is left comes to an end. */
const MAX_WARNINGS_OF_ONE_STALL = 3;

/**
 * Notices when deliveries wait while no handler starts or ends. A drop is not progress: a stuck bus
 * goes on dropping.
 */
export class StallWatch {
  /** How many deliveries wait for something that only other work can give them. */
  countBlocked = (): number => 0;
  readonly #afterMs: number;
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  #watching = false;
  #lastMove = 0;
  #lastWarning = -Infinity;
  #warnings = 0;

  constructor(afterMs: number | null, clock: Clock, warn: (blocked: number, ms: number) => void) {
    this.#afterMs = afterMs ?? Infinity;
    this.#clock = clock;
    this.#alarm = new Alarm(clock, (now) => {
      const blocked = this.countBlocked();
      this.#watching = blocked > 0;
      if (blocked > 0 && now >= this.#due) {
        this.#lastWarning = now;
        this.#warnings++;
        warn(blocked, Math.round(now - this.#lastMove));
      }
      if (this.#watching && this.#warnings < MAX_WARNINGS_OF_ONE_STALL) this.#alarm.ringBy(this.#due);
    });
  }

  get #due(): number {
    return Math.max(this.#lastMove + this.#afterMs, this.#lastWarning + MIN_WARNING_INTERVAL_MS);
  }

  /** A delivery has begun to wait. */
  watch(): void {
    if (this.#watching) return;
    this.#watching = true;
    this.moved();
  }

  moved(): void {
    if (!this.#watching) return;
    this.#lastMove = this.#clock.now();
    this.#warnings = 0;
    this.#alarm.ringBy(this.#due);
  }

  /** For an idle bus. While it is busy the timer stays, which is cheaper than setting it for each wait. */
  rest(): void {
    this.#watching = false;
    this.#alarm.rest();
  }
}
