import { List } from '../../../support/list.js';
import { firstFrom, type Range, type Ranges } from '../ranges.js';

/** Which of one partition's offsets are unfinished. They are read in rising order, and finish in any. */
export class Ledger {
  /** What was read and is not finished. */
  readonly #open = new List<Range>();
  /** What is still to be read. The last range has no end. */
  readonly #unread: Range[];

  constructor(unfinished: Ranges) {
    this.#unread = [...unfinished];
  }

  get unread(): Ranges {
    return this.#unread;
  }

  get unfinished(): Ranges {
    const ranges: Range[] = [];
    for (const [from, until] of [...this.#open.toArray().map(({ value }) => value), ...this.#unread]) {
      const joined = ranges.at(-1)?.[1] === from ? ranges.pop()![0] : from;
      ranges.push([joined, until]);
    }
    return ranges;
  }

  /** Counts all that is unread before this offset as finished. */
  skipTo(offset: number): void {
    const unread = this.#unread;
    while (unread[0]![1] <= offset) unread.shift();
    unread[0] = [firstFrom(unread, offset), unread[0]![1]];
  }

  /**
   * Reads the message at an unread offset, and returns the function that finishes it. Offsets that hold no
   * message, as after a transaction, go with the message after them, so that they split no run.
   */
  open(offset: number): () => void {
    const [from] = this.#unread.find(([, until]) => offset < until)!;
    const link = this.#open.push([from, offset + 1]);
    this.skipTo(offset + 1);
    return () => link.unsubscribe();
  }
}
