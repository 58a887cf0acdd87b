import { current, withStage } from '../../engine/flow-stage.js';
import { List } from '../../support/list.js';
import type { Backlog } from '../lifecycle/backlog.js';
import type { Publication } from '../publishing/publication.js';
import type { Router } from './router.js';

/** A listener or an observer. */
export interface Target {
  /** It must not throw. One that has left since the event was published ignores it. */
  receive(publication: Publication): void;
}

/** Takes each event to its listeners, one event at a time, so that all listeners are reached in one order. */
export class FanOut {
  readonly #router: Router<Target>;
  readonly #backlog: Backlog;
  readonly #onDone: () => void;
  readonly #later = new List<[Publication, readonly Target[]]>();
  busy = false;

  constructor(router: Router<Target>, backlog: Backlog, onDone: () => void) {
    this.#router = router;
    this.#backlog = backlog;
    this.#onDone = onDone;
  }

  dispatch(publication: Publication, targets = this.#router.match(publication.event.topic)): void {
    if (targets.length === 0) return publication.release();
    // Counted now, and in full, so that events which await their turn cannot hide a larger backlog.
    this.#backlog.add(targets.length);
    if (this.busy) {
      this.#later.push([publication, targets]);
      return;
    }

    // An operator of a flow may be the publisher, and those who get the event are no part of that flow.
    const { stage } = current;
    current.stage = undefined;
    this.busy = true;
    this.#reach(publication, targets);
    this.#finish();
    current.stage = stage;
  }

  /** Events that are published while `work` runs fan out after it. It must not throw. */
  pauseFor(work: () => void): void {
    if (this.busy) return work();
    this.busy = true;
    work();
    withStage(undefined, () => this.#finish());
  }

  #finish(): void {
    for (let next; (next = this.#later.shift());) this.#reachLate(...next);
    this.busy = false;
    this.#onDone();
  }

  /** Whoever is on the stack now is not its publisher, so it goes back to that one's async context. */
  #reachLate(publication: Publication, targets: readonly Target[]): void {
    const reach = (): void => this.#reach(publication, targets);
    if (publication.scope) publication.scope.runInAsyncScope(reach, null);
    else reach();
  }

  #reach(publication: Publication, targets: readonly Target[]): void {
    for (const target of targets) {
      // A listener that takes the event counts its own delivery.
      this.#backlog.add(-1);
      target.receive(publication);
    }
    publication.release();
  }
}
