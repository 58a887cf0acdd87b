import type { SchedulerLike } from 'rxjs';

/** Lets the parts of one inbox wait for a condition. Each waiter checks its own again when it is woken. */
export class Changes {
  readonly #scheduler: SchedulerLike;
  readonly #watchers = new Set<() => void>();
  readonly #sleepers = new Set<() => void>();

  constructor(scheduler: SchedulerLike) {
    this.#scheduler = scheduler;
  }

  /** Resolves when `test` holds after an `announce`, or after `limitMs`. */
  until(test: () => unknown, limitMs?: number): Promise<void> {
    return this.#wait(this.#watchers, test, limitMs);
  }

  /** The same, but only `interrupt` wakes it, since a whole prefetch of messages may be pausing. */
  pause(isInterrupted: () => boolean, ms: number): Promise<void> {
    return this.#wait(this.#sleepers, isInterrupted, ms);
  }

  announce(): void {
    if (this.#watchers.size > 0) wakeAll(this.#watchers);
  }

  interrupt(): void {
    wakeAll(this.#sleepers);
    this.announce();
  }

  async #wait(waiters: Set<() => void>, test: () => unknown, limitMs: number | undefined): Promise<void> {
    if (test()) return;
    let isLate = false;
    let wake!: () => void;
    const expire = (): void => {
      isLate = true;
      waiters.delete(wake);
      wake();
    };
    const timer = limitMs === undefined ? undefined : this.#scheduler.schedule(expire, limitMs);
    do await new Promise<void>((resolve) => waiters.add((wake = resolve)));
    while (!isLate && !test());
    timer?.unsubscribe();
  }
}

function wakeAll(waiters: Set<() => void>): void {
  for (const wake of waiters) wake();
  waiters.clear();
}
