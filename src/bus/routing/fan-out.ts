import type { Runner } from '../../engine/runner.js';
import { Turn } from '../../engine/turn.js';
import { List } from '../../support/list.js';
import type { Backlog } from '../lifecycle/backlog.js';
import type { Publication } from '../publishing/publication.js';
import type { Router } from './router.js';

/** A listener or an observer. */
export interface Target {
  /** It must not throw. One that has left since the event was published ignores it. */
  receive(publication: Publication): void;
  /** It holds deliveries that may be waiting for a later event. */
  readonly isStalled?: boolean;
}

/** What a fan-out needs of its bus. */
interface Bus {
  readonly router: Router<Target>;
  readonly backlog: Backlog;
  readonly runner: Runner;
  /** Somebody is told how long each handler ran. */
  readonly isTimed: boolean;
  workEnded(): void;
}

/** A loop that publishes this many events while the fan-out waits for its turn holds the thread anyway. */
const MAX_POSTPONED = 1000;

/**
 * Takes each event to its listeners, one event at a time, so that all listeners are reached in one order. A chain
 * of events, in which each causes the next, gives way to timers and I/O as a drain does.
 */
export class FanOut {
  busy = false;
  /** Work has ended since the last fan-out, and the bus has not come to rest. The next event may be its sequel. */
  isChained = false;
  readonly #bus: Bus;
  readonly #later = new List<[Publication, readonly Target[]]>();
  #postponed = false;
  readonly #lateTurn: Turn;

  constructor(bus: Bus) {
    this.#bus = bus;
    this.#lateTurn = new Turn(bus.runner.clock);
  }

  /** The next event comes from a handler that has ended. A chain of those goes on though the bus comes to rest. */
  comesLate(): void {
    if (!this.#postponed && this.#lateTurn.isOver) this.#postpone();
  }

  dispatch(publication: Publication, targets = this.#bus.router.match(publication.event.topic)): void {
    if (targets.length === 0) return publication.release();
    // Counted now, and in full, so that events which await their turn cannot hide a larger backlog.
    this.#bus.backlog.add(targets.length);
    if (this.busy || this.#postponed || this.#later.size > 0 || (this.isChained && this.#mustGiveWay())) {
      this.#later.push([publication, targets]);
      if (this.#later.size >= MAX_POSTPONED) this.catchUp();
      return;
    }
    this.busy = true;
    this.isChained = false;
    this.#reach(publication, targets, targets.length === 1 ? publication.acceptedAt : undefined);
    this.#finish(0);
  }

  /** Fans out the events that wait for their turn, unless a fan-out is under way. */
  catchUp(): void {
    if (this.pause()) this.#finish(this.#later.size);
  }

  /** Events that are published from here to `resume` fan out after it. Says whether the caller must resume. */
  pause(): boolean {
    return !this.busy && (this.busy = true);
  }

  resume(): void {
    this.isChained = true;
    this.#finish(0);
  }

  #mustGiveWay(): boolean {
    if (!this.#postponed && !this.#bus.runner.pacer.hasTime) this.#postpone();
    return this.#postponed;
  }

  #postpone(): void {
    this.#postponed = true;
    this.#bus.runner.pacer.postpone(() => {
      this.#postponed = false;
      this.#lateTurn.reset();
      if (this.pause()) this.#finish(1);
    });
  }

  /** @param due How many of the events that wait go now, whatever the time. */
  #finish(due: number): void {
    while (this.#later.size > 0 && (due-- > 0 || !this.#mustGiveWay()))
      this.#reachLate(...this.#later.shift()!);
    this.busy = false;
    this.#bus.workEnded();
  }

  /** Whoever is on the stack now is not its publisher, so it goes back to that one's async context. */
  #reachLate(publication: Publication, targets: readonly Target[]): void {
    const reach = (): void => this.#reach(publication, targets, undefined);
    if (publication.scope) publication.scope.runInAsyncScope(reach, null);
    else reach();
  }

  /** @param time When its handlers begin, if that is known. */
  #reach(publication: Publication, targets: readonly Target[], time: number | undefined): void {
    const { backlog, runner, isTimed } = this.#bus;
    if (!isTimed) runner.shareClock();
    for (const target of targets) {
      // A listener that takes the event counts its own delivery.
      backlog.size--;
      target.receive(publication);
    }
    runner.stamp(time);
    publication.release();
  }
}
