/*
 * Invariants:
 * - 0 <= inUse <= slots.
 * - Outside `wake`, and the step between `release` and `wake`, a free slot means an empty queue.
 * - Nobody takes a slot while somebody waits for one. That is what makes the semaphore fair.
 *
 * Giving a slot back has two steps, `release` and then `wake`, so that the caller can finish its own
 * accounts before any waiter runs. A waiter that gives up unlinks itself.
 */
import type { Unsubscribable } from 'rxjs';
import { List } from '../support/list.js';
import { check, wholeNumber, type Rule } from '../support/check.js';

/** A limit on concurrent work that any number of pipelines can share. Make one with `createSemaphore`. */
export interface Semaphore {
  /** The limit. */
  readonly slots: number;
  /** Slots that are taken. */
  readonly inUse: number;
  /** Items that wait for a slot. */
  readonly waiting: number;
}

interface Waiter {
  /** Called once the waiter owns a slot. It must not throw. */
  start(): void;
}

export class FairSemaphore implements Semaphore {
  inUse = 0;
  readonly #queue = new List<Waiter>();
  #waking = false;

  constructor(readonly slots: number) {}

  get waiting(): number {
    return this.#queue.size;
  }

  /** A slot is free, and nobody waits for one. */
  get open(): boolean {
    return this.inUse < this.slots && this.#queue.size === 0;
  }

  /** Starts the waiter now if the semaphore is open. Otherwise returns its place in the queue. */
  acquire(waiter: Waiter): Unsubscribable | undefined {
    if (!this.open) return this.#queue.push(waiter);
    this.inUse++;
    waiter.start();
    return undefined;
  }

  release(): void {
    this.inUse--;
  }

  /** Hands free slots to waiters, in a loop, so that a run of synchronous work does not grow the stack. */
  wake(): void {
    if (this.#waking) return;
    this.#waking = true;
    while (this.#queue.size > 0 && this.inUse < this.slots) {
      this.inUse++;
      this.#queue.shift()?.start();
    }
    this.#waking = false;
  }
}

const aSemaphore: Rule = ['the result of createSemaphore', (value) => value instanceof FairSemaphore];

export function checkSemaphore(call: string, semaphore: Semaphore): asserts semaphore is FairSemaphore {
  check(call, 'semaphore', semaphore, aSemaphore);
}

/**
 * Makes a first-come, first-served semaphore for `gate` and `listen`.
 *
 * @example
 * const connections = createSemaphore(4);
 * uploads.pipe(gate(connections, upload));
 * downloads.pipe(gate(connections, download)); // four at a time, between the two
 */
export function createSemaphore(slots: number): Semaphore {
  check('createSemaphore', 'slots', slots, wholeNumber(1));
  return new FairSemaphore(slots);
}
