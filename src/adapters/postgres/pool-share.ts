// Shares a pool between handlers' transactions, so that they cannot all wait for a connection that they hold.
//
// - Transactions and relays leave one connection free. So `pool.query` always gets its turn, in a handler too.
// - Further calls of a handler that has a transaction open leave one more, for a handler that has none.
// - A call that an open transaction may be waiting for gets a connection even when those are gone. The pool's
//   `max` is raised for as long as that takes: by at most one for each handler and level of nesting, and never
//   by the number of events.
import { AsyncLocalStorage } from 'node:async_hooks';
import { onAbort } from '../../support/on-abort.js';
import { connect, type Pool, type PoolClient } from './pool.js';
import { CLIENT_CHECK_MS, inTransaction, type Isolation, type Transaction } from './transaction.js';

/** One call's claim to a connection. */
interface Seat {
  readonly handler: object;
  /** How many open transactions the call was published from, one within another. */
  readonly depth: number;
  /** What it waits for the server to do: connect, or run statements. */
  requests: number;
}

interface TransactOptions {
  readonly isolation: Isolation | undefined;
  readonly signal: AbortSignal;
  /** Gives the client to use in place of the pool's. */
  readonly wrap?: ((client: PoolClient) => PoolClient) | undefined;
}

/** The async context cannot show a wait behind a `queued` line or through a broker. A standstill does. */
const STANDSTILL_MS = 1500;

const shares = new WeakMap<Pool, PoolShare>();
const current = new AsyncLocalStorage<Seat>();

export function shareOf(pool: Pool): PoolShare {
  if (!shares.has(pool)) shares.set(pool, new PoolShare(pool));
  return shares.get(pool)!;
}

class PoolShare {
  readonly #pool: Pool;
  readonly #open = new Set<Seat>();
  /** Oldest first, each with the function that lets it begin. */
  readonly #waiting = new Map<Seat, () => void>();
  #relays = 0;
  /** By how much the pool's `max` stands above the user's. */
  #raisedBy = 0;
  #standstill: NodeJS.Timeout | undefined;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** Counts a connection that a relay keeps, until `signal` aborts. */
  setAside(signal: AbortSignal): void {
    this.#relays++;
    this.#admit();
    onAbort(signal, () => {
      this.#relays--;
      this.#admit();
    });
  }

  /** Runs `work` in a transaction, once it is this call's turn for a connection. */
  async transact<T>(
    handler: object,
    work: (tx: Transaction) => Promise<T>,
    options: TransactOptions,
  ): Promise<T> {
    const outer = current.getStore();
    const seat: Seat = { handler, depth: outer && this.#open.has(outer) ? outer.depth + 1 : 0, requests: 1 };
    await this.#wait(seat, options.signal);
    let client: PoolClient;
    try {
      client = await connect(this.#pool);
    } catch (error) {
      this.#leave(seat);
      throw error;
    }
    seat.requests--;
    if (options.wrap) client = options.wrap(client);
    // A statement that was cut off runs on until the server notices, and keeps its seat for that long.
    const onReleased = (): void => {
      if (seat.requests > 0) setTimeout(() => this.#leave(seat), CLIENT_CHECK_MS);
      else this.#leave(seat);
    };
    return current.run(seat, () => inTransaction(client, work, { ...options, activity: seat, onReleased }));
  }

  /** How many transactions fit, beside the relays and the free connection. */
  get #room(): number {
    return (this.#pool.options?.max ?? Infinity) - this.#raisedBy - this.#relays - 1;
  }

  #wait(seat: Seat, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const stopWatching = onAbort(signal, () => {
        this.#waiting.delete(seat);
        reject(signal.reason);
      });
      this.#waiting.set(seat, () => {
        stopWatching();
        resolve();
      });
      this.#admit();
    });
  }

  #leave(seat: Seat): void {
    this.#open.delete(seat);
    clearTimeout(this.#standstill);
    this.#standstill = undefined;
    this.#admit();
  }

  #isFirstOfItsKind({ handler, depth }: Seat): boolean {
    for (const open of this.#open) if (open.handler === handler && open.depth === depth) return false;
    return true;
  }

  #mayBegin(seat: Seat): boolean {
    const { size } = this.#open;
    if (size === 0 || size < this.#room - 1) return true;
    return (size < this.#room || seat.depth > 0) && this.#isFirstOfItsKind(seat);
  }

  /** Nested calls go first, since each frees an outer transaction when it ends. */
  #admit(): void {
    for (const seat of this.#waiting.keys()) if (seat.depth > 0 && this.#mayBegin(seat)) this.#begin(seat);
    for (const seat of this.#waiting.keys()) if (this.#mayBegin(seat)) this.#begin(seat);

    const { options } = this.#pool;
    const excess = this.#open.size > 0 ? Math.max(0, this.#open.size - this.#room) : 0;
    if (options?.max && excess !== this.#raisedBy) {
      options.max += excess - this.#raisedBy;
      this.#raisedBy = excess;
    }
    if (this.#waiting.size > 0) this.#standstill ??= setTimeout(() => this.#endStandstill(), STANDSTILL_MS);
  }

  #begin(seat: Seat): void {
    const begin = this.#waiting.get(seat)!;
    this.#waiting.delete(seat);
    this.#open.add(seat);
    begin();
  }

  /** No transaction has ended for a while. If none waits for the server, they may wait for another handler. */
  #endStandstill(): void {
    this.#standstill = undefined;
    const next = [...this.#waiting.keys()].find((seat) => this.#isFirstOfItsKind(seat));
    if (next && [...this.#open].every(({ requests }) => requests === 0)) this.#begin(next);
    this.#admit();
  }
}
