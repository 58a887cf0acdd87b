import { List, type Link } from '../support/list.js';

/** A job's place in a line. */
export interface Place {
  readonly line: Line;
  readonly link: Link<unknown>;
}

/** The unsettled jobs of one key. The first is the head, and only the head has been let through. */
export class Line<J = unknown> {
  readonly jobs = new List<J>();
  readonly #events: { pass(job: J): void; emptied(): void };
  #passed: J | undefined;
  #advancing = false;

  constructor(events: { pass(job: J): void; emptied(): void }) {
    this.#events = events;
  }

  get head(): J | undefined {
    return this.jobs.first?.value;
  }

  join(job: J): Place {
    return { line: this, link: this.jobs.push(job) };
  }

  leave(place: Place): void {
    place.link.unsubscribe();
    if (this.jobs.size === 0) this.#events.emptied();
  }

  /** Lets the head through, unless it already went. Says whether it did. */
  passHead(): boolean {
    const { head } = this;
    if (!head || head === this.#passed) return false;
    this.#passed = head;
    this.#events.pass(head);
    return true;
  }

  /** Moves the line up, in a loop, so that a run of synchronous jobs does not grow the stack. */
  advance(): void {
    if (this.#advancing) return;
    this.#advancing = true;
    while (this.passHead());
    this.#advancing = false;
  }
}
