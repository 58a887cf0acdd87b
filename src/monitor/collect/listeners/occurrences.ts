import type { ListenerDetails } from '../../../bus/index.js';
import type { DeliveryIdentity } from '../../../bus/stats.js';
import { keyOf } from '../../listener-key.js';

const MAX_DEPARTED = 2000;

/** Tells apart the listeners that share an app and a name, by a number that a replacement takes over. */
export class Occurrences {
  /** By id, with the key that the occurrence makes. */
  readonly #live = new Map<number, { occurrence: number; key: string }>();
  readonly #idsByKey = new Map<string, number>();
  /** A handler can still hold a slot, or fail, after its listener has gone. */
  readonly #departed = new Map<number, number>();

  /** Gives each, in order, the lowest occurrence that no namesake has. */
  enrol(newcomers: ListenerDetails[]): void {
    const latest = new Map<string, number>();
    for (const { id, app = null, name } of newcomers) {
      const namesakes = keyOf({ app, name, occurrence: 0 });
      let occurrence = (latest.get(namesakes) ?? 0) + 1;
      while (this.#idsByKey.has(keyOf({ app, name, occurrence }))) occurrence++;
      latest.set(namesakes, occurrence);
      const key = keyOf({ app, name, occurrence });
      this.#live.set(id, { occurrence, key });
      this.#idsByKey.set(key, id);
    }
  }

  remove(id: number): void {
    const { occurrence, key } = this.#live.get(id)!;
    this.#live.delete(id);
    this.#idsByKey.delete(key);
    this.#remember(id, occurrence);
  }

  find(id: number): number | undefined {
    return this.#live.get(id)?.occurrence ?? this.#departed.get(id);
  }

  /** For a listener that was never enrolled: it comes after the namesakes that are older than it. */
  infer({ listenerId, app, listener: name }: DeliveryIdentity): number {
    const listener = { app: app ?? null, name, occurrence: 1 };
    while ((this.#idsByKey.get(keyOf(listener)) ?? Infinity) < listenerId) listener.occurrence++;
    this.#remember(listenerId, listener.occurrence);
    return listener.occurrence;
  }

  #remember(id: number, occurrence: number): void {
    if (this.#departed.size >= MAX_DEPARTED) this.#departed.clear();
    this.#departed.set(id, occurrence);
  }
}
