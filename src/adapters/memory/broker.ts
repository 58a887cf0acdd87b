import type { StoredLetter } from '../../bus/transport/transport.js';
import { List } from '../../support/list.js';

export interface Entry {
  readonly body: Uint8Array;
  /** Its place in publish order. */
  readonly position: number;
  deliveries: number;
}

/** What the broker keeps for one group. */
export class Group {
  readonly deadLetters = new Set<StoredLetter>();
  readonly #fresh = new List<Entry>();
  /** Entries that were given back, latest first. They go out again before any fresh one. */
  readonly #returned: Entry[] = [];
  /** The members that wait for an entry, longest first. */
  readonly #waiting = new List<() => void>();

  get isEmpty(): boolean {
    return this.#fresh.size === 0 && this.#returned.length === 0;
  }

  add(body: Uint8Array, position: number): void {
    this.#fresh.push({ body, position, deliveries: 0 });
    this.#wake();
  }

  giveBack(entries: Iterable<Entry>): void {
    for (const entry of entries) this.#returned.push(entry);
    this.#returned.sort((a, b) => b.position - a.position);
    this.#wake();
  }

  take(max: number): Entry[] {
    const entries: Entry[] = [];
    for (let entry; entries.length < max && (entry = this.#returned.pop() ?? this.#fresh.shift());) {
      entry.deliveries++;
      entries.push(entry);
    }
    return entries;
  }

  changed(): Promise<void> {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  #wake(): void {
    for (let wake; (wake = this.#waiting.shift());) wake();
  }
}

export class Exchange {
  readonly #groups = new Map<string, Group>();
  /** What was published while there was no group. */
  #unclaimed: Uint8Array[] = [];
  #count = 0;

  publish(body: Uint8Array, onlyFor: string | undefined): void {
    if (onlyFor !== undefined) this.join(onlyFor).add(body, this.#count++);
    else if (this.#groups.size === 0) this.#unclaimed.push(body);
    else for (const group of this.#groups.values()) group.add(body, this.#count++);
  }

  find(name: string): Group | undefined {
    return this.#groups.get(name);
  }

  join(name: string): Group {
    const group = this.#groups.get(name) ?? new Group();
    this.#groups.set(name, group);
    for (const body of this.#unclaimed) group.add(body, this.#count++);
    this.#unclaimed = [];
    return group;
  }
}

export let exchangeOf: (broker: MemoryBroker) => Exchange;

/** Holds events and dead letters in this process. Give one to several transports, and their buses meet. */
export class MemoryBroker {
  readonly #exchange = new Exchange();

  static {
    exchangeOf = (broker): Exchange => broker.#exchange;
  }
}
