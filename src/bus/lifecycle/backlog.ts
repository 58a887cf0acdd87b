import { Subject, type Observable } from 'rxjs';

/** The count of unfinished work: unsettled deliveries, those that a fan-out has yet to make, and sends. */
export class Backlog {
  size = 0;
  readonly #eased = new Subject<void>();

  constructor(readonly limit: number) {}

  get full(): boolean {
    return this.size >= this.limit;
  }

  /** Emits when some work has ended, at a moment when the counts are whole. */
  get eased$(): Observable<void> {
    return this.#eased;
  }

  announce(): void {
    if (this.#eased.observed) this.#eased.next();
  }
}
