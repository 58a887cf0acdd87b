import { delayTier } from '../../broker/delay-tier.js';
import { RefusedError } from '../../broker/errors.js';
import type { Depth, StoredMessage } from '../../broker/adapter.js';
import type { Queues } from './queues.js';
import { directExchange, type Topology } from './topology.js';

/** What can be done with a group's queues without consuming from them. */
export class Group {
  constructor(
    readonly queues: Queues,
    readonly topology: Topology,
  ) {}

  async declare(): Promise<void> {
    const { events, exchange } = this.topology;
    await this.queues.route(events);
    await this.queues.onChannel((channel) => channel.bindQueue(events.name, exchange, ''));
  }

  async postpone(message: StoredMessage, delayMs: number): Promise<void> {
    const { queues, topology } = this;
    if (delayMs === 0) return queues.send(topology.events, message);
    if (!(await queues.route(topology.events))) {
      throw new RefusedError(`the user may not declare and bind '${directExchange(topology.exchange)}'`);
    }
    const tier = delayTier(delayMs);
    // Queues cannot be listed, so the tiers have no gaps, and the first that is missing is past the last.
    for (let lower = 0; lower < tier; lower++) await queues.route(topology.retries(lower));
    await queues.send(topology.retries(tier), message, { expiration: Math.ceil(delayMs) });
  }

  async depth(): Promise<Depth> {
    const { queues, topology } = this;
    const waiting = await queues.length(topology.events);
    if (waiting === undefined) throw this.#missing();
    const retrying = (await this.#tierLengths()).reduce((sum, length) => sum + length, 0);
    return { waiting, retrying, deadLetters: (await queues.length(topology.deadLetters)) ?? 0 };
  }

  async delete(): Promise<void> {
    const { queues, topology } = this;
    // What a consumer holds is in no count, so the group can look empty.
    if ((await queues.inspect(topology.events))?.consumerCount)
      throw new RefusedError(`the group '${topology.group}' has consumers. Stop them first`);
    const all = (await this.#tierLengths()).map((_, tier) => topology.retries(tier)).reverse();
    for (const queue of [topology.suspects, topology.deadLetters, topology.events]) {
      if ((await queues.length(queue)) !== undefined) all.push(queue);
    }
    if (all.length === 0) throw this.#missing();
    for (const queue of all) await queues.delete(queue);
  }

  async #tierLengths(): Promise<number[]> {
    for (const lengths: number[] = []; ;) {
      const length = await this.queues.length(this.topology.retries(lengths.length));
      if (length === undefined) return lengths;
      lengths.push(length);
    }
  }

  #missing(): Error {
    const { exchange, group } = this.topology;
    return new RefusedError(`the exchange '${exchange}' has no group '${group}'`);
  }
}
