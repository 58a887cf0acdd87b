/**
 * The places at which one delivery went on as the latest of a key. A pipe may split it into thousands of keys,
 * so they are counted, and never searched.
 */
export class Leading {
  /** Each takes it off the list of its place. */
  readonly forgets: (() => void)[] = [];
  /** For each key, the places at which no newer event has gone on since. */
  readonly #standing = new Map<unknown, number>();
  #total = 0;

  get isOvertakenEverywhere(): boolean {
    return this.#total === 0;
  }

  /** A value whose own key has led nowhere may have come of any that did. */
  isOvertaken(key: unknown): boolean {
    return (this.#standing.get(key) ?? this.#total) === 0;
  }

  add(key: unknown, forget: () => void): void {
    this.forgets.push(forget);
    this.#count(key, 1);
  }

  /** Returns whether that was the key's last place. */
  overtake(key: unknown): boolean {
    this.#count(key, -1);
    return this.isOvertaken(key);
  }

  #count(key: unknown, change: 1 | -1): void {
    this.#standing.set(key, (this.#standing.get(key) ?? 0) + change);
    this.#total += change;
  }
}
