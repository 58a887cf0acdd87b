import type { Entry, Transaction } from './database.js';
import { laneRange } from './rows.js';

const KEYS_PER_READ = 1000;

/**
 * Finds the free entries of a lane. It remembers the keys that it has passed, so that a long line which is
 * blocked is read from disk once, and not for each message behind it. Entries are only ever added at the end,
 * so what it remembers lacks none, though some may have been removed since.
 */
export class LaneScan {
  /** The line of each entry, by id and in order. */
  readonly #lines = new Map<number, string>();
  #lastSeen = 0;

  constructor(
    private readonly group: number,
    private readonly lane: string,
  ) {}

  forget(id: number): void {
    this.#lines.delete(id);
  }

  /** The oldest entries that `isFree` accepts. */
  async find(tx: Transaction, max: number, isFree: (id: number, line: string) => boolean): Promise<Entry[]> {
    const { group, lane } = this;
    const store = tx.objectStore('entries');
    const first = await store.getKey(laneRange(group, lane));
    for (const id of this.#lines.keys()) {
      if (first && id >= first[2]) break;
      this.forget(id);
    }
    if (!first) return [];

    const found: Entry[] = [];
    let passed = 0;
    while (found.length < max) {
      const wanted: [number, string][] = [];
      for (const [id, line] of this.#lines) {
        if (id > passed && isFree(id, line) && wanted.push([id, line]) + found.length === max) break;
      }
      if (wanted.length === 0) {
        passed = this.#lastSeen;
        if (await this.#readOn(tx)) continue;
        break;
      }
      passed = wanted.at(-1)![0];
      const entries = await Promise.all(wanted.map(([id, line]) => store.get([group, lane, id, line])));
      entries.forEach((entry, index) => (entry ? found.push(entry) : this.forget(wanted[index]![0])));
    }
    return found;
  }

  /** Says whether there were more keys. */
  async #readOn(tx: Transaction): Promise<boolean> {
    const unseen = laneRange(this.group, this.lane, this.#lastSeen);
    const keys = await tx.objectStore('entries').getAllKeys(unseen, KEYS_PER_READ);
    for (const [, , id, line] of keys) this.#lines.set((this.#lastSeen = id), line);
    return keys.length > 0;
  }
}
