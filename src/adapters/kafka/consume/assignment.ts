import { Code, promised, type Commit, type KafkaConsumer, type Place } from '../driver.js';
import { Committer } from './committer.js';
import { Partition, type PartitionOwner } from './partition.js';
import { withCompanions, type Source, type Surroundings } from './source.js';

/** How long a partition that is being taken away waits for its running handlers, unless it keeps order. */
const HANDOVER_MS = 5000;
const DEFAULT_POLL_INTERVAL_MS = 300_000;

interface Rebalance {
  readonly assign: boolean;
  readonly places: Place[];
  readonly began: number;
}

const nameOf = ({ topic, partition }: Place): string => `${partition} ${topic}`;

/** The partitions of one member. librdkafka waits for each rebalance to be answered, a disconnection's too. */
export class Assignment {
  readonly committer: Committer;
  partitions: readonly Partition[] = [];
  /** The group has yet to give this member its partitions, or to say that there are none. */
  isJoining = true;
  readonly #byName = new Map<string, Partition>();
  readonly #consumer: KafkaConsumer;
  readonly #around: Surroundings;
  readonly #source: Source;
  readonly #owner: PartitionOwner;
  readonly #rebalances: Rebalance[] = [];
  #abandoned = false;

  constructor(
    consumer: KafkaConsumer,
    around: Surroundings,
    source: Source,
    settled: PartitionOwner['settled'],
  ) {
    this.#consumer = consumer;
    this.#around = around;
    this.#source = source;
    this.#owner = { share: source.share, copiedTo: source.copiedTo, settled };
    const store = async (commits: Commit[]): Promise<void> => {
      await promised((done) => consumer.commitCb(commits, done));
      source.committed?.(commits);
    };
    this.committer = new Committer(this.#byName, store, around.context.signal);
  }

  get isRebalancing(): boolean {
    return this.#rebalances.length > 0;
  }

  find(place: Place): Partition | undefined {
    return this.#byName.get(nameOf(place));
  }

  /** Pauses the partitions that pass the test, and resumes the others. */
  pause(test: (partition: Partition) => boolean): void {
    for (const partition of this.partitions) {
      const paused = test(partition);
      if (paused !== partition.isPaused) this.#consumer[paused ? 'pause' : 'resume']([partition.place]);
      partition.isPaused = paused;
    }
  }

  /** Takes note of a rebalance. It may come during a poll, so `advance` acts on it later. */
  announce(code: number, assigned: Place[]): void {
    const assign = code === Code.assignPartitions;
    const places = withCompanions(this.#source, assigned);
    this.#rebalances.push({ assign, places, began: performance.now() });
    if (this.#abandoned) return this.abandon();
    if (assign) return;
    const leaving = places.flatMap((place) => this.find(place) ?? []);
    for (const partition of leaving) partition.isLeaving = true;
    this.#around.recall(leaving.flatMap(({ out }) => [...out]));
  }

  /** Answers the next rebalance, unless it still waits for handlers. */
  async advance(): Promise<void> {
    const [next] = this.#rebalances;
    if (!next) return;
    if (!next.assign && this.#waitsForHandlers(next)) return;
    const places = await (next.assign ? this.#take(next.places) : this.#giveUp(next.places));
    this.partitions = [...this.#byName.values()];
    this.#rebalances.shift();
    this.#answer({ ...next, places });
    // The driver remembers a pause from an earlier time with the partition.
    if (next.assign && places.length > 0) this.#consumer.resume(places);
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

  /** Throws if handlers still run for an ordered partition that can wait no longer. That aborts them. */
  #waitsForHandlers({ places, began }: Rebalance): boolean {
    if (!places.some((place) => this.find(place)?.out.size)) return false;
    const waited = performance.now() - began;
    const isLost = this.#consumer.assignmentLost();
    if (!this.#source.isOrdered?.()) return !isLost && waited < HANDOVER_MS;
    // The broker waits that long for a member to answer a rebalance.
    const limitMs = Number(this.#around.config.shared['max.poll.interval.ms'] ?? DEFAULT_POLL_INTERVAL_MS);
    if (!isLost && waited < 0.9 * limitMs) return true;
    throw new Error(`the group '${this.#source.group}' took partitions away while their handlers ran`);
  }

  async #take(places: Place[]): Promise<Place[]> {
    const commits = await this.#around.cluster.commits(this.#source.group, places);
    this.isJoining = false;
    return places.map((place, index) => {
      const partition = new Partition(place, commits[index], this.#owner);
      this.#byName.set(nameOf(place), partition);
      this.committer.inherit(partition.bookmark);
      return partition.start;
    });
  }

  async #giveUp(places: Place[]): Promise<Place[]> {
    // Another member may have them already, and a commit would undo its progress.
    if (!this.#consumer.assignmentLost()) await this.committer.commit();
    for (const place of places) this.#byName.delete(nameOf(place));
    return places;
  }

  #answer({ assign, places }: Rebalance): void {
    const consumer = this.#consumer;
    const protocol = consumer.rebalanceProtocol();
    const cooperative = protocol === 'COOPERATIVE';
    // A client that is closing has no protocol, and refuses partitions. Unanswered, it would never close.
    if (assign && protocol !== 'NONE') consumer[cooperative ? 'incrementalAssign' : 'assign'](places);
    else if (cooperative) consumer.incrementalUnassign(places);
    else consumer.unassign();
  }
}
