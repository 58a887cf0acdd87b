import { List } from '../../support/list.js';

/** One partition's offsets. Handlers finish in any order, and only the finished prefix may be committed. */
export class Ledger {
  /** Messages that would come again after a crash. */
  uncommitted = 0;
  /** Those of them that a commit would cover now. */
  finished = 0;
  readonly #entries = new List<{ offset: number; done: boolean }>();
  /** The offset after the finished prefix. */
  #next = 0;

  /** Offsets rise, but can have gaps. Returns the function that marks this one finished. */
  add(offset: number): () => void {
    const entry = { offset, done: false };
    this.#entries.push(entry);
    this.uncommitted++;
    return () => {
      entry.done = true;
      while (this.#entries.first?.value.done) {
        this.#next = this.#entries.shift()!.offset + 1;
        this.finished++;
      }
    };
  }

  /** What there is to commit, if anything. Call `confirm` when the broker has it, and before asking again. */
  due(): { offset: number; confirm: () => void } | undefined {
    const count = this.finished;
    if (count === 0) return undefined;
    return {
      offset: this.#next,
      confirm: () => {
        this.finished -= count;
        this.uncommitted -= count;
      },
    };
  }
}
