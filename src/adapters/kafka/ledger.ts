import { List } from '../../support/list.js';

/** One partition's offsets. Handlers finish in any order, and only the finished prefix may be committed. */
export class Ledger {
  /** Messages that have not been acknowledged. */
  running = 0;
  /** Messages that would come again after a crash. */
  uncommitted = 0;
  /** The partition is being taken away, so what still arrives from it is ignored. */
  revoked = false;
  readonly #entries = new List<{ offset: number; done: boolean }>();
  /** The offset after the finished prefix, and how many messages it is past the last commit. */
  #next = 0;
  #finished = 0;

  /** Offsets rise, but can have gaps. Returns the function that marks this one finished. */
  add(offset: number): () => void {
    const entry = { offset, done: false };
    this.#entries.push(entry);
    this.running++;
    this.uncommitted++;
    return () => {
      entry.done = true;
      this.running--;
      while (this.#entries.first?.value.done) {
        this.#next = this.#entries.shift()!.offset + 1;
        this.#finished++;
      }
    };
  }

  /** What there is to commit, if anything. Call `confirm` when the broker has it, and before asking again. */
  due(): { offset: number; confirm: () => void } | undefined {
    const count = this.#finished;
    if (count === 0) return undefined;
    return {
      offset: this.#next,
      confirm: () => {
        this.#finished -= count;
        this.uncommitted -= count;
      },
    };
  }
}
