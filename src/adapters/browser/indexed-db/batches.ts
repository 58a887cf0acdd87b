import { noop } from 'rxjs';

/** Does work in batches, one at a time and in order. What is added while one runs goes in the next. */
export class Batches<Item, Result> {
  #next: { items: Item[]; done: Promise<Result> } | undefined;
  /** Resolves when every batch so far has ended, in whatever way. */
  idle: Promise<unknown> = Promise.resolve();

  constructor(private readonly run: (items: Item[]) => Promise<Result>) {}

  /** Settles as the item's batch does. */
  add(item: Item): Promise<Result> {
    if (!this.#next) {
      const items: Item[] = [];
      const done = this.idle.then(() => {
        this.#next = undefined;
        return this.run(items);
      });
      this.#next = { items, done };
      this.idle = done.then(noop, noop);
    }
    this.#next.items.push(item);
    return this.#next.done;
  }
}
