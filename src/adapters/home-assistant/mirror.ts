import { Feed } from '../../apps/home/feed.js';
import { StateCache } from '../../apps/home/state-cache.js';
import type { EntityState } from '../../apps/home/state.js';
import type { Bus } from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';
import type { WireEvent } from './wire.js';

/** Keeps a copy of the server's states, and publishes every difference to it. */
export class Mirror {
  readonly cache = new StateCache();
  readonly feed: Feed;
  /** The server has been seen starting since the last snapshot. */
  sawStart = false;
  readonly #isShared: boolean;
  #seeded = false;
  #following = false;
  /** What has come since a snapshot was asked for. */
  #held: WireEvent[] | undefined;

  constructor(bus: Bus) {
    this.feed = new Feed(bus);
    this.#isShared = !!internalsOf(bus).transport;
  }

  receive(event: WireEvent): void {
    if (this.#held) return void this.#held.push(event);
    if (!event.change) return this.feed.publish(event);
    // Until then the server is starting, and the snapshot that follows says where each entity ended up.
    if (!this.#following) return;
    const { entityId, newState, oldState } = event.change;
    this.feed.publishChange(this.cache.update(entityId, newState, oldState));
  }

  /** The connection is gone. */
  suspend(): void {
    this.#following = false;
    this.#held = undefined;
  }

  /**
   * Takes a snapshot, and publishes how it differs from the cache. An event that comes meanwhile may be
   * older or newer than the snapshot, so its entity is wound back to before it, and it is then played.
   */
  async synchronize(fetchStates: () => Promise<EntityState[]>): Promise<void> {
    const held: WireEvent[] = (this.#held = []);
    const states = new Map((await fetchStates()).map((state) => [state.entityId, state]));
    for (const { change } of held.toReversed()) {
      if (!change) continue;
      const before = change.oldState ?? this.cache.getState(change.entityId);
      if (before) states.set(change.entityId, before);
      else states.delete(change.entityId);
    }

    const snapshot = [...states.values()];
    const restarted = this.sawStart || this.cache.showsRestart(snapshot);
    const changes = this.cache.replace(snapshot, !restarted);
    if (this.#seeded) this.feed.publishReturn(changes, restarted);
    // Other processes may have heard of an outage from an earlier run of this one.
    else if (this.#isShared) this.feed.publishReturn([], restarted);
    this.sawStart = false;
    this.#seeded = this.#following = true;
    this.#held = undefined;
    for (const event of held) this.receive(event);
  }
}
