import type { RawMessage } from '../../broker/adapter.js';
import { RefusedError } from '../../broker/errors.js';
import { Group } from './group.js';

export class Exchange {
  readonly #groups = new Map<string, Group>();
  /** What was published while there was no group. */
  #unclaimed: { message: RawMessage; time: number }[] = [];

  publish(message: RawMessage, time: number): void {
    if (this.#groups.size === 0) this.#unclaimed.push({ message, time });
    for (const { queue } of this.#groups.values()) queue.add(message, message.key, time);
  }

  find(name: string): Group | undefined {
    return this.#groups.get(name);
  }

  get(name: string): Group {
    const group = this.find(name);
    if (!group) throw new RefusedError(`there is no group '${name}'`);
    return group;
  }

  join(name: string): Group {
    const group = this.#groups.get(name) ?? new Group();
    this.#groups.set(name, group);
    for (const { message, time } of this.#unclaimed) group.queue.add(message, message.key, time);
    this.#unclaimed = [];
    return group;
  }

  delete(name: string): void {
    if (this.get(name).seats.size > 0) throw new RefusedError(`the group '${name}' has a consumer`);
    this.#groups.delete(name);
  }
}

export let exchangeOf: (broker: MemoryBroker) => Exchange;

/** Holds events and dead letters in this process. Give one to several transports, and their buses meet. */
export class MemoryBroker {
  readonly #exchange = new Exchange();

  static {
    exchangeOf = (broker): Exchange => broker.#exchange;
  }
}
