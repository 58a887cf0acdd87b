/** Runs pieces of work one at a time, in the order in which they were given. */
export class Turns {
  #latest: Promise<unknown> = Promise.resolve();

  take<T>(work: () => Promise<T>): Promise<T> {
    return (this.#latest = this.#latest.then(work, work));
  }
}
