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
  readonly #afterMs: number;
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  #blocked = 0;
  #lastMove = 0;
  #lastWarning = -Infinity;
  #warnings = 0;

  constructor(afterMs: number | null, clock: Clock, warn: (blocked: number, ms: number) => void) {
    this.#afterMs = afterMs ?? Infinity;
    this.#clock = clock;
    this.#alarm = new Alarm(clock, (now) => {
      if (this.#blocked > 0 && now >= this.#due) {
        this.#lastWarning = now;
        this.#warnings++;
        warn(this.#blocked, Math.round(now - this.#lastMove));
      }
      if (this.#blocked > 0 && this.#warnings < MAX_WARNINGS_OF_ONE_STALL) this.#alarm.ringBy(this.#due);
    });
  }

  get #due(): number {
    return Math.max(this.#lastMove + this.#afterMs, this.#lastWarning + MIN_WARNING_INTERVAL_MS);
  }

  blocked(change: 1 | -1): void {
    this.#blocked += change;
    if (change > 0 && this.#blocked === 1) this.moved();
  }

  moved(): void {
    if (this.#blocked === 0) return;
    this.#lastMove = this.#clock.now();
    this.#warnings = 0;
    this.#alarm.ringBy(this.#due);
  }

  /** For an idle bus. While it is busy the timer stays, which is cheaper than setting it for each wait. */
  rest(): void {
    this.#alarm.clear();
  }
}
