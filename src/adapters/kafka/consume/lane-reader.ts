import type { IncomingMessage, LaneReader, SuspectStore } from '../../../broker/adapter.js';
import { messageOf } from '../../../support/message-of.js';
import type { Commit } from '../driver.js';
import type { KafkaLanes } from '../lanes/lanes.js';
import { EVERYTHING } from '../ranges.js';
import { laneOf } from '../topics.js';
import type { Surroundings } from './source.js';
import { Subscriber } from './subscriber.js';

/** How long `take` waits for what this process has added to come back. */
const OWN_ADDS_MS = 5000;
/** How often finished records are deleted. A lane's topic has no retention to do that. */
const TRIM_MS = 10_000;

/**
 * Reads one lane, in a consumer group of the processes that have its listener. A lane has two parts: its own
 * topic, and the stretches of the main topic that were written while it was ordered.
 */
export class KafkaLaneReader implements LaneReader {
  readonly #around: Surroundings;
  readonly #lanes: KafkaLanes;
  readonly #name: string;
  readonly #onLeft: () => void;
  readonly #joined: Promise<void>;
  /** The latest commit of each partition of the lane's topic that has records to delete. */
  readonly #finished = new Map<number, Commit>();
  #subscriber: Subscriber | undefined;
  #trimmedAt = performance.now();
  #left: Promise<void> | undefined;

  constructor(around: Surroundings, lanes: KafkaLanes, name: string, ready: () => void, onLeft: () => void) {
    this.#around = around;
    this.#lanes = lanes;
    this.#name = name;
    this.#onLeft = onLeft;
    this.#joined = this.#join(ready).catch(around.context.lost);
  }

  get suspects(): SuspectStore | undefined {
    return this.#subscriber?.suspects;
  }

  async take(max: number): Promise<IncomingMessage[]> {
    const added = this.#lanes.addedTo(this.#name);
    const owed = [...added.values()];
    if (owed.length > 0) await this.#joined;
    const subscriber = this.#subscriber;
    if (!subscriber) return [];
    const taken = subscriber.take(max);
    const deadline = performance.now() + OWN_ADDS_MS;
    while (
      taken.length < max &&
      owed.some((place) => subscriber.expects(place)) &&
      performance.now() < deadline
    ) {
      await subscriber.turns.wait(OWN_ADDS_MS / 10);
      taken.push(...subscriber.take(max - taken.length));
    }
    if (taken.length < max)
      for (const place of owed) if (added.get(place.partition) === place) added.delete(place.partition);
    return taken;
  }

  /** Leaving would give the messages that are out to others, so it waits for those. */
  close(): void {
    void this.#joined
      .then(() => this.#subscriber?.drain())
      .then(() => this.leave())
      .catch(this.#around.context.lost);
  }

  leave(): Promise<void> {
    return (this.#left ??= this.#joined.then(async () => {
      await this.#subscriber?.leave();
      await this.#trim();
      this.#onLeft();
    }));
  }

  async #join(ready: () => void): Promise<void> {
    const [lanes, name] = [this.#lanes, this.#name];
    const { topic, group } = laneOf(lanes.main, name);
    const subscriber = new Subscriber(this.#around, {
      topic: lanes.main.topic,
      group,
      companion: { topic, partitions: await lanes.create(name) },
      share: (place) => (place.topic === topic ? EVERYTHING : lanes.shareOf(name, place)),
      isOrdered: () => lanes.isOrdered(name),
      ready,
      committed: (commits) => {
        for (const commit of commits)
          if (commit.topic === topic) this.#finished.set(commit.partition, commit);
        if (performance.now() > this.#trimmedAt + TRIM_MS) void this.#trim();
      },
    });
    await subscriber.join();
    this.#subscriber = subscriber;
  }

  async #trim(): Promise<void> {
    const { cluster, context } = this.#around;
    const places = [...this.#finished.values()].map(({ topic, partition, offset }) => ({
      topic,
      partition,
      offset,
    }));
    if (places.length === 0) return;
    this.#finished.clear();
    this.#trimmedAt = performance.now();
    await cluster.trim(places).catch((error: unknown) => {
      if (!context.signal.aborted)
        context.warn('trim-failed', `finished messages stay in '${places[0]!.topic}': ${messageOf(error)}`);
    });
  }
}
