import type { SchedulerLike, Subscription } from 'rxjs';

/** One timer that many deadlines share. When it rings, its owner sets it again for the next one. */
export class Alarm {
  readonly #scheduler: SchedulerLike;
  readonly #ring: () => void;
  #timer: Subscription | undefined;
  #due = Infinity;

  constructor(scheduler: SchedulerLike, ring: () => void) {
    this.#scheduler = scheduler;
    this.#ring = ring;
  }

  /** Makes sure that the alarm rings no later than `due`, a time on the scheduler's clock. */
  ringBy(due: number): void {
    if (due >= this.#due) return;
    this.clear();
    this.#due = due;
    this.#timer = this.#scheduler.schedule(
      () => {
        this.clear();
        this.#ring();
      },
      Math.min(Math.max(0, due - this.#scheduler.now()), 2 ** 31 - 1),
    );
  }

  clear(): void {
    if (!this.#timer) return;
    this.#timer.unsubscribe();
    this.#timer = undefined;
    this.#due = Infinity;
  }
}
