/** Lets any number of tasks wait until something may have changed. */
export class Bell {
  readonly #waiting = new Set<() => void>();

  readonly ring = (): void => {
    for (const wake of this.#waiting) wake();
  };

  /** Resolves at the next ring, or after `ms`. The timer does not keep the process alive. */
  next(ms?: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#waiting.delete(wake);
        resolve();
      };
      const timer = ms === undefined ? undefined : setTimeout(wake, ms).unref();
      this.#waiting.add(wake);
    });
  }

  /** Resolves to true once `test` holds, or to false if it does not within `ms`. */
  async until(test: () => boolean, ms?: number): Promise<boolean> {
    const end = performance.now() + (ms ?? Infinity);
    while (!test()) {
      const left = end - performance.now();
      if (left <= 0) return false;
      await this.next(ms === undefined ? undefined : left);
    }
    return true;
  }
}
