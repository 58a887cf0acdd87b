import type { SchedulerLike } from 'rxjs';

/** Lets the parts of one intake wait until something has changed. Announcing costs nothing while nobody waits. */
export class Changes {
  readonly #scheduler: SchedulerLike;
  #next: Promise<void> | undefined;
  #wake: (() => void) | undefined;

  constructor(scheduler: SchedulerLike) {
    this.#scheduler = scheduler;
  }

  /** Resolves after the next `announce`. */
  next(): Promise<void> {
    return (this.#next ??= new Promise((resolve) => (this.#wake = resolve)));
  }

  announce(): void {
    const wake = this.#wake;
    if (!wake) return;
    this.#next = this.#wake = undefined;
    wake();
  }

  /** Resolves when `test` holds after an `announce`, or after `limitMs`. */
  async until(test: () => unknown, limitMs?: number): Promise<void> {
    if (test()) return;
    let isLate = false;
    const expire = (): void => {
      isLate = true;
      this.announce();
    };
    const timer = limitMs === undefined ? undefined : this.#scheduler.schedule(expire, limitMs);
    do await this.next();
    while (!isLate && !test());
    timer?.unsubscribe();
  }
}
