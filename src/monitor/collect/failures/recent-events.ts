import type { BusEvent } from '../../../bus/index.js';

const KEPT = 1000;

/** The latest events by id, so that a failure can show its payload. */
export class RecentEvents {
  /** In two generations, because a Map is slow to give up its oldest entry. */
  #newer = new Map<string, BusEvent>();
  #older = new Map<string, BusEvent>();

  add(event: BusEvent): void {
    if (this.#newer.size >= KEPT) [this.#older, this.#newer] = [this.#newer, new Map()];
    this.#newer.set(event.id, event);
  }

  find(id: string): BusEvent | undefined {
    return this.#newer.get(id) ?? this.#older.get(id);
  }
}
