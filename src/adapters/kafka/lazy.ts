/** Makes something at the first call, and shares it from then on. After a failure, the next call tries again. */
export class Lazy<T> {
  /** Set from the first call until a failure. */
  started: Promise<T> | undefined;

  constructor(private readonly make: () => Promise<T>) {}

  get(): Promise<T> {
    if (!this.started) {
      this.started = this.make();
      this.started.catch(() => (this.started = undefined));
    }
    return this.started;
  }
}
