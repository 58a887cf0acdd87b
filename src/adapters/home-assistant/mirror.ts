import { Feed } from '../../apps/home/feed.js';
import { StateCache } from '../../apps/home/state-cache.js';
import type { EntityState } from '../../apps/home/state.js';
import type { Bus } from '../../bus/index.js';
import type { WireEvent } from './wire.js';

/** Keeps a copy of the server's states, and publishes every difference to it. */
export class Mirror {
  readonly cache = new StateCache();
  readonly feed: Feed;
  #seeded = false;
  #following = false;
  /** What has come since a snapshot was asked for. */
  #held: WireEvent[] | undefined;

  constructor(bus: Bus) {
    this.feed = new Feed(bus);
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

    const changes = this.cache.replace([...states.values()]);
    if (this.#seeded) this.feed.publishMissed(changes);
    this.#seeded = this.#following = true;
    this.#held = undefined;
    for (const event of held) this.receive(event);
  }
}
