/** Wakes those who wait for something to change. */
export class Doorbell {
  readonly #waiters = new Set<() => void>();
  #rings = 0;

  /** Read it before looking for work, and give it to `wait`, so that no ring in between is missed. */
  get rings(): number {
    return this.#rings;
  }

  readonly ring = (): void => {
    this.#rings++;
    for (const wake of this.#waiters) wake();
  };

  /** Resolves at the next ring, or after that long. */
  wait(timeoutMs: number, rings = this.#rings): Promise<void> {
    if (rings !== this.#rings) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, timeoutMs);
      this.#waiters.add(wake);
    });
  }
}
