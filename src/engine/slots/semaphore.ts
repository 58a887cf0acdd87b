/*
 * Invariants:
 * - A slot is granted only while inUse < slots. Only lowering `slots` can leave inUse above it.
 * - Outside `wake`, and the step between `release` and `wake`, a free slot means an empty queue.
 * - Nobody takes a slot while somebody waits for one. That is what makes the semaphore fair.
 *
 * Giving a slot back has two steps, `release` and then `wake`, so that the caller can finish its own
 * accounts before any waiter runs. A waiter that gives up unlinks itself.
 */
import { check, wholeNumber, type Rule } from '../../support/check.js';
import { List } from '../../support/list.js';

/** A limit on concurrent work that any number of pipelines can share. Make one with `createSemaphore`. */
export interface Semaphore {
  /** The limit. */
  readonly slots: number;
  /** Slots that are taken. */
  readonly inUse: number;
  /** Items that wait for a slot. */
  readonly waiting: number;
}

export interface Waiter {
  /** Called once the waiter owns a slot of `semaphore`. It must not throw. */
  start(semaphore: FairSemaphore): void;
}

export class FairSemaphore<W extends Waiter = Waiter> implements Semaphore {
  inUse = 0;
  /** How often it has ceased to be open. */
  saturations = 0;
  /** Whoever `tryAcquire` refused may push itself here. */
  readonly queue = new List<W>();
  #waking = false;

  constructor(public slots: number) {}

  get waiting(): number {
    return this.queue.size;
  }

  /** A slot is free, and nobody waits for one. */
  get open(): boolean {
    return this.inUse < this.slots && this.queue.size === 0;
  }

  /** Takes a slot if the semaphore is open, and says whether it did. */
  tryAcquire(): boolean {
    if (!this.open) return false;
    if (++this.inUse === this.slots) this.saturations++;
    return true;
  }

  release(): void {
    this.inUse--;
  }

  /** Hands free slots to waiters, in a loop, so that a run of synchronous work does not grow the stack. */
  wake(): void {
    if (this.#waking) return;
    this.#waking = true;
    while (this.queue.size > 0 && this.inUse < this.slots) {
      this.inUse++;
      this.queue.shift()?.start(this);
    }
    this.#waking = false;
  }
}

/** Changes the limit. Raising it starts waiters at once, and lowering it takes no slot back. */
export function resize(semaphore: FairSemaphore, slots: number): void {
  if (semaphore.open && slots <= semaphore.inUse) semaphore.saturations++;
  semaphore.slots = slots;
  semaphore.wake();
}

const aSemaphore: Rule = ['the result of createSemaphore', (value) => value instanceof FairSemaphore];

export function checkSemaphore(call: string, semaphore: Semaphore): asserts semaphore is FairSemaphore {
  check(call, 'semaphore', semaphore, aSemaphore);
}

/**
 * Makes a first-come, first-served semaphore for `gate` and `listen`. `Infinity` is no limit.
 *
 * @example
 * const connections = createSemaphore(4);
 * uploads.pipe(gate(connections, upload));
 * downloads.pipe(gate(connections, download)); // four at a time, between the two
 */
export function createSemaphore(slots: number): Semaphore {
  if (slots !== Infinity) check('createSemaphore', 'slots', slots, wholeNumber(1));
  return new FairSemaphore(slots);
}
