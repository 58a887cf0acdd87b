import type { Subscriber } from 'rxjs';
import { List } from '../../support/list.js';
import type { Backlog } from '../lifecycle/backlog.js';
import type { Publication } from '../publishing/publication.js';
import type { Router } from './router.js';

type Routes = readonly { readonly subscriber: Subscriber<Publication> }[];

/** Takes each event to its listeners, one event at a time, so that all listeners are reached in one order. */
export class FanOut {
  readonly #router: Router<Publication>;
  readonly #backlog: Backlog;
  readonly #onDone: () => void;
  readonly #later = new List<[Publication, Routes]>();
  busy = false;

  constructor(router: Router<Publication>, backlog: Backlog, onDone: () => void) {
    this.#router = router;
    this.#backlog = backlog;
    this.#onDone = onDone;
  }

  dispatch(publication: Publication, routes: Routes = this.#router.match(publication.event.topic)): void {
    if (routes.length === 0) return publication.release();
    // Counted now, and in full, so that events which await their turn cannot hide a larger backlog.
    this.#backlog.size += routes.length;
    if (this.busy) {
      this.#later.push([publication, routes]);
      return;
    }

    this.busy = true;
    this.#reach(publication, routes);
    for (let next; (next = this.#later.shift());) this.#reachLate(...next);
    this.busy = false;
    this.#onDone();
  }

  /** Whoever is on the stack now is not its publisher, so it goes back to that one's async context. */
  #reachLate(publication: Publication, routes: Routes): void {
    const reach = (): void => this.#reach(publication, routes);
    if (publication.scope) publication.scope.runInAsyncScope(reach, null);
    else reach();
  }

  #reach(publication: Publication, routes: Routes): void {
    for (const { subscriber } of routes) {
      // A listener that takes the event counts its own delivery. One that has left ignores it.
      this.#backlog.size--;
      subscriber.next(publication);
    }
    publication.release();
  }
}
