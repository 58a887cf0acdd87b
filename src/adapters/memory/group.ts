import type { Depth, RawMessage, StoredLetter } from '../../broker/transport.js';
import { List } from '../../support/list.js';

export interface Entry {
  readonly message: RawMessage & { readonly note?: string };
  /** When it could first be taken. */
  readonly due: number;
  /** Its place in the order in which entries were first taken. */
  position: number;
  deliveries: number;
}

/** Inserts into an array that is sorted with the highest rank first, so that the lowest is cheap to take. */
function insert(entries: Entry[], entry: Entry, rank: 'due' | 'position'): void {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (entries[middle]![rank] > entry[rank]) low = middle + 1;
    else high = middle;
  }
  entries.splice(low, 0, entry);
}

/** What the broker keeps for one group. It has no clock and no timer: its members bring theirs. */
export class Group {
  readonly deadLetters = new Set<StoredLetter>();
  readonly suspects = new Map<string, number>();
  /** Called whenever an entry is added or given back. */
  readonly watchers = new Set<() => void>();
  readonly #fresh = new List<Entry>();
  /** Entries that were given back. They go out again before any fresh one. */
  readonly #returned: Entry[] = [];
  readonly #postponed: Entry[] = [];
  readonly #out = new Set<Entry>();
  #taken = 0;

  /** When the next pause ends, if there is one. */
  get nextDue(): number | undefined {
    return this.#postponed.at(-1)?.due;
  }

  add(message: Entry['message'], now: number, delayMs = 0): void {
    const entry = { message, due: now + delayMs, position: 0, deliveries: 0 };
    if (delayMs > 0) insert(this.#postponed, entry, 'due');
    else this.#fresh.push(entry);
    this.#changed();
  }

  take(max: number, now: number): Entry[] {
    while ((this.nextDue ?? Infinity) <= now) this.#fresh.push(this.#postponed.pop()!);
    const entries: Entry[] = [];
    for (let entry; entries.length < max && (entry = this.#returned.pop() ?? this.#fresh.shift());) {
      entry.position ||= ++this.#taken;
      entry.deliveries++;
      this.#out.add(entry);
      entries.push(entry);
    }
    return entries;
  }

  remove(entry: Entry): void {
    this.#out.delete(entry);
  }

  giveBack(entries: Iterable<Entry>): void {
    for (const entry of entries) if (this.#out.delete(entry)) insert(this.#returned, entry, 'position');
    this.#changed();
  }

  depth(now: number): Depth {
    const retrying = this.#postponed.findLastIndex(({ due }) => due > now) + 1;
    let oldest = this.#fresh.first?.value.due ?? Infinity;
    for (const { due } of [...this.#out, ...this.#returned]) oldest = Math.min(oldest, due);
    return {
      waiting: this.#fresh.size + this.#returned.length + this.#postponed.length - retrying,
      unacknowledged: this.#out.size,
      retrying,
      deadLetters: this.deadLetters.size,
      ...(oldest !== Infinity && { oldestAgeMs: Math.max(0, now - oldest) }),
    };
  }

  #changed(): void {
    for (const watcher of this.watchers) watcher();
  }
}
