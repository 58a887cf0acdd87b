export interface Timer {
  readonly due: number;
  /** Breaks ties: timers that are due together fire in the order in which they were set. */
  readonly order: number;
  readonly fire: () => void;
  /** Its position in the heap, which alone sets it. */
  at: number;
}

const isBefore = (a: Timer, b: Timer): boolean => (a.due === b.due ? a.order < b.order : a.due < b.due);

/** A binary heap, in which adding a timer and removing any take logarithmic time. */
export class TimerHeap {
  readonly #timers: Timer[] = [];

  get size(): number {
    return this.#timers.length;
  }

  get first(): Timer | undefined {
    return this.#timers[0];
  }

  add(timer: Timer): void {
    this.#place(timer, this.size);
  }

  remove(timer: Timer): void {
    const last = this.#timers.pop()!;
    if (last !== timer) this.#place(last, timer.at);
  }

  /** Puts a timer in the free position `at`, or as far above or below it as the order needs. */
  #place(timer: Timer, at: number): void {
    const timers = this.#timers;
    for (;;) {
      const [parent, left, right] = [timers[(at - 1) >> 1], timers[2 * at + 1], timers[2 * at + 2]];
      const child = left && right && isBefore(right, left) ? right : left;
      const other = parent && isBefore(timer, parent) ? parent : child && isBefore(child, timer) && child;
      if (!other) break;
      timers[at] = other;
      [at, other.at] = [other.at, at];
    }
    timers[(timer.at = at)] = timer;
  }
}
