import { RefusedError } from '../../broker/errors.js';
import { Group } from './group.js';

export class Exchange {
  readonly #groups = new Map<string, Group>();
  /** What was published while there was no group. */
  #unclaimed: { body: Uint8Array; time: number }[] = [];

  publish(body: Uint8Array, onlyFor: string | undefined, time: number): void {
    if (onlyFor !== undefined) this.join(onlyFor).add({ body }, time);
    else if (this.#groups.size === 0) this.#unclaimed.push({ body, time });
    else for (const group of this.#groups.values()) group.add({ body }, time);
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
    for (const { body, time } of this.#unclaimed) group.add({ body }, time);
    this.#unclaimed = [];
    return group;
  }

  delete(name: string): void {
    if (this.get(name).watchers.size > 0) throw new RefusedError(`the group '${name}' has a consumer`);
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
