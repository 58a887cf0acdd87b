import type { SchedulerLike } from 'rxjs';
import { Alarm } from '../../support/alarm.js';

const MIN_WARNING_INTERVAL_MS = 60_000;

/**
 * Notices when deliveries wait while no handler starts or ends. A drop is not progress: a stuck bus
 * goes on dropping.
 */
export class StallWatch {
  readonly #afterMs: number;
  readonly #scheduler: SchedulerLike;
  readonly #alarm: Alarm;
  #blocked = 0;
  #lastMove = 0;
  #lastWarning = -Infinity;

  constructor(afterMs: number | null, scheduler: SchedulerLike, warn: (blocked: number, ms: number) => void) {
    this.#afterMs = afterMs ?? Infinity;
    this.#scheduler = scheduler;
    this.#alarm = new Alarm(scheduler, () => {
      if (this.#blocked === 0) return;
      const now = scheduler.now();
      if (now >= this.#due) {
        this.#lastWarning = now;
        warn(this.#blocked, now - this.#lastMove);
      }
      if (this.#blocked > 0) this.#alarm.ringBy(this.#due);
    });
  }

  get #due(): number {
    return Math.max(this.#lastMove + this.#afterMs, this.#lastWarning + MIN_WARNING_INTERVAL_MS);
  }

  blocked(change: 1 | -1): void {
    this.#blocked += change;
    if (change < 0 || this.#blocked > 1) return;
    this.moved();
    this.#alarm.ringBy(this.#due);
  }

  moved(): void {
    if (this.#blocked > 0) this.#lastMove = this.#scheduler.now();
  }

  /** For an idle bus. While it is busy the timer stays, which is cheaper than setting it for each wait. */
  rest(): void {
    this.#alarm.clear();
  }
}
