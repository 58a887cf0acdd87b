import type { ConsumerContext } from '../../broker/adapter.js';
import { Committer } from './committer.js';
import { Code, type KafkaConsumer, type Place } from './driver.js';
import { Partition } from './partition.js';

/** How long a partition that is being taken away waits for its running handlers. */
const HANDOVER_MS = 5000;

interface Rebalance {
  readonly assign: boolean;
  readonly places: Place[];
  readonly deadline: number;
}

const nameOf = ({ topic, partition }: Place): string => `${partition} ${topic}`;

/** The partitions of one member. librdkafka waits for each rebalance to be answered, a disconnection's too. */
export class Assignment {
  readonly committer: Committer;
  readonly #partitions = new Map<string, Partition>();
  readonly #consumer: KafkaConsumer;
  readonly #recall: ConsumerContext['recall'] | undefined;
  readonly #rebalances: Rebalance[] = [];
  #abandoned = false;

  constructor(
    consumer: KafkaConsumer,
    span: number,
    signal: AbortSignal,
    recall?: ConsumerContext['recall'],
  ) {
    this.#consumer = consumer;
    this.#recall = recall;
    this.committer = new Committer(consumer, this.#partitions, span, signal);
  }

  get partitions(): Partition[] {
    return [...this.#partitions.values()];
  }

  find(place: Place): Partition | undefined {
    return this.#partitions.get(nameOf(place));
  }

  sum(count: (partition: Partition) => number): number {
    let total = 0;
    for (const partition of this.#partitions.values()) total += count(partition);
    return total;
  }

  /** Pauses the partitions that pass the test, and resumes the others. */
  pause(test: (partition: Partition) => boolean): void {
    for (const partition of this.#partitions.values()) {
      const paused = test(partition);
      if (paused !== partition.isPaused) this.#consumer[paused ? 'pause' : 'resume']([partition.place]);
      partition.isPaused = paused;
    }
  }

  /** Takes note of a rebalance. It may come during a poll, so `advance` acts on it later. */
  announce(code: number, places: Place[]): void {
    const assign = code === Code.assignPartitions;
    this.#rebalances.push({ assign, places, deadline: performance.now() + HANDOVER_MS });
    if (this.#abandoned) return this.abandon();
    if (assign) return;
    const leaving = places.flatMap((place) => this.find(place) ?? []);
    for (const partition of leaving) partition.isLeaving = true;
    this.#recall?.(leaving.flatMap(({ out }) => [...out]));
  }

  /** Answers the next rebalance, unless it still waits for handlers. */
  async advance(): Promise<void> {
    const [next] = this.#rebalances;
    if (!next) return;
    const { assign, places, deadline } = next;
    if (!assign) {
      const busy = places.some((place) => this.find(place)?.out.size);
      if (busy && performance.now() < deadline) return;
      await this.committer.commit();
    }
    this.#rebalances.shift();
    for (const { topic, partition } of places) {
      const place = { topic, partition };
      if (assign) this.#partitions.set(nameOf(place), new Partition(place));
      else this.#partitions.delete(nameOf(place));
    }
    this.#answer(next);
    if (assign && places.length > 0) this.#consumer.resume(places);
  }

  /** From now on every rebalance is answered at once. */
  abandon(): void {
    this.#abandoned = true;
    try {
      for (const rebalance of this.#rebalances.splice(0)) this.#answer(rebalance);
    } catch {
      // The client has already gone, and its partitions with it.
    }
  }

  #answer({ assign, places }: Rebalance): void {
    const consumer = this.#consumer;
    const cooperative = consumer.rebalanceProtocol() === 'COOPERATIVE';
    if (assign) consumer[cooperative ? 'incrementalAssign' : 'assign'](places);
    else if (cooperative) consumer.incrementalUnassign(places);
    else consumer.unassign();
  }
}
