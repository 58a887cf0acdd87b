import type { ListenerDetails } from '../../../bus/index.js';
import type { DeliveryIdentity } from '../../../bus/stats.js';
import { Namesakes } from '../../../support/namesakes.js';

const MAX_DEPARTED = 2000;

type Enrolled = Pick<ListenerDetails, 'id' | 'app' | 'name'> & { occurrence: number };

/** Tells apart the listeners that share an app and a name, by a number that a replacement takes over. */
export class Occurrences {
  readonly #live = new Map<number, Enrolled>();
  readonly #namesakes = new Namesakes<Enrolled>();
  /** A handler can still hold a slot, or fail, after its listener has gone. */
  readonly #departed = new Map<number, number>();

  enrol(newcomers: ListenerDetails[]): void {
    for (const { id, app, name } of newcomers)
      this.#live.set(
        id,
        this.#namesakes.add({ app, name }, (index) => ({ id, app, name, occurrence: index + 1 })),
      );
  }

  remove(id: number): void {
    const enrolled = this.#live.get(id)!;
    this.#live.delete(id);
    this.#namesakes.remove(enrolled, enrolled.occurrence - 1);
    this.#remember(id, enrolled.occurrence);
  }

  find(id: number): number | undefined {
    return this.#live.get(id)?.occurrence ?? this.#departed.get(id);
  }

  /** For a listener that was never enrolled: it comes after the namesakes that are older than it. */
  infer({ listenerId, app, listener: name }: DeliveryIdentity): number {
    const namesakes = this.#namesakes.of({ app, name });
    let occurrence = 1;
    while ((namesakes[occurrence - 1]?.id ?? Infinity) < listenerId) occurrence++;
    this.#remember(listenerId, occurrence);
    return occurrence;
  }

  #remember(id: number, occurrence: number): void {
    if (this.#departed.size >= MAX_DEPARTED) this.#departed.clear();
    this.#departed.set(id, occurrence);
  }
}
