import { filter, noop, Subscription, type Observable } from 'rxjs';
import type { Bus } from '../../../bus/bus.js';
import type { BusEvent } from '../../../bus/events.js';
import { internalsOf, type BusInternals } from '../../../bus/internals.js';
import { createIds } from '../../../bus/publishing/ids.js';
import { mode } from '../../../operators/mode.js';
import type { BridgePort, Parcel } from './port.js';

/** How many of the latest arrivals are remembered, at least, to drop a copy that comes by a second way. */
const REMEMBERED = 10_000;

/** How an event came to this bus. */
interface Route {
  readonly parcel: Parcel;
  /** Unset for an event that was published here. */
  readonly port?: BridgePort;
  /** Tells the bus that sent it not to wait any longer. It may be called twice. */
  readonly answer: () => void;
}

/** Sends a parcel, and completes when the other side is done with it. */
export type Send = (parcel: Parcel, answer: () => void) => Observable<never>;

const junctions = /* @__PURE__ */ new WeakMap<object, Junction>();

/**
 * What all the bridges of one bus share. However buses are joined, a parcel enters none that it has been on,
 * so nothing circles, and a bus takes only the first of its copies.
 */
export class Junction {
  readonly internals: BusInternals;
  readonly nextId = createIds();
  /** Parcels that wait for room on the other side of some bridge. */
  unsent = 0;
  readonly #id = this.nextId();
  readonly #routes = new WeakMap<BusEvent, Route>();
  #recent = new Set<string>();
  #older = new Set<string>();

  static of(bus: Bus): Junction {
    const { publisher } = internalsOf(bus);
    if (!junctions.has(publisher)) junctions.set(publisher, new Junction(bus));
    return junctions.get(publisher)!;
  }

  private constructor(readonly bus: Bus) {
    this.internals = internalsOf(bus);
  }

  /**
   * Adds the listener that sends events out of a port. It works in `mode`, where it holds no slot, and where
   * an outside publisher waits for it but a handler does not.
   */
  listen(port: BridgePort, topics: readonly string[], send: Send): Subscription {
    if (topics.length === 0) return new Subscription();
    return this.bus
      .from(topics)
      .pipe(
        filter((event) => this.#routes.get(event)?.port !== port),
        mode('parallel', (event) => {
          const { parcel, answer } = this.#routeOf(event);
          return send(parcel, answer);
        }),
      )
      .listen(noop, { name: 'bridge', timeoutMs: null });
  }

  /** Delivers a parcel's event, unless it has been here. Calls `answer` when an awaited publish would return. */
  deliver(port: BridgePort, { event, stamp, via }: Parcel, answer: () => void = noop): void {
    if (via.includes(this.#id) || this.#recent.has(stamp) || this.#older.has(stamp)) return answer();
    if (this.#recent.add(stamp).size > REMEMBERED) [this.#older, this.#recent] = [this.#recent, new Set()];
    this.#routes.set(event, { parcel: { event, stamp, via: [...via, this.#id] }, port, answer });
    this.internals.publisher.inject(event, answer);
  }

  #routeOf(event: BusEvent): Route {
    let route = this.#routes.get(event);
    if (!route) {
      route = { parcel: { event, stamp: this.nextId(), via: [this.#id] }, answer: noop };
      this.#routes.set(event, route);
    }
    return route;
  }
}
