import type {
  ConnectionContext,
  GroupRecord,
  GroupState,
  LaneMessage,
  Lanes,
  QueueDepth,
} from '../../../broker/adapter.js';
import { RefusedError } from '../../../broker/errors.js';
import { readBookmark } from '../bookmark.js';
import type { Config } from '../client.js';
import { maxLaneBytes, type Cluster } from '../cluster.js';
import { Code, type KafkaError, type Place } from '../driver.js';
import { Lazy } from '../lazy.js';
import { firstFrom, intersect, sizeOf, type Ranges } from '../ranges.js';
import { writeRecord } from '../record.js';
import { laneOf, lanePrefixOf, LISTENERS, MissingTopicError, type Queue } from '../topics.js';
import type { State } from './log-view.js';
import { GroupLog, LOG_SETTINGS } from './log.js';
import { closed, isOpen, opened, rangesOf, type Stretch } from './stretches.js';

const stretchesOf = ({ stretches }: State, lane: string): readonly Stretch[] =>
  Object.hasOwn(stretches, lane) ? stretches[lane]! : [];

/**
 * A group's lanes. Each is a topic of its own, which is read by a consumer group of its own. While a lane is
 * ordered, that group reads the main topic too, so nothing is copied and each key stays with one process.
 */
export class KafkaLanes implements Lanes {
  readonly follows = true;
  readonly #config: Config;
  readonly #context: ConnectionContext;
  readonly #cluster: Lazy<Cluster>;
  /** The number of partitions of each lane that is known to exist. */
  readonly #created = new Map<string, Promise<number>>();
  readonly #added = new Map<string, Map<number, Required<Place>>>();
  readonly #lazyLog = new Lazy(() => this.#openLog());
  #log: GroupLog | undefined;
  #isDeleted = false;

  constructor(
    config: Config,
    context: ConnectionContext,
    cluster: Lazy<Cluster>,
    readonly main: Queue,
  ) {
    this.#config = config;
    this.#context = context;
    this.#cluster = cluster;
  }

  /** Tries the rights that a member needs, and resolves to the log once it is current. */
  async join(): Promise<GroupLog> {
    const cluster = await this.#cluster.get();
    const log = await this.#lazyLog.get();
    const { topic, group } = laneOf(this.main, LISTENERS);
    const lacking = await cluster.lacks(topic, ['Create', 'Read', 'Write', 'Delete']);
    if (lacking.length > 0) throw this.#denial(lacking);
    await cluster.commits(group, [{ topic, partition: 0 }]).catch((error: unknown) => {
      if (!(error instanceof RefusedError)) throw error;
      const prefix = lanePrefixOf(this.main).group;
      throw new RefusedError(`the user needs the right Read on the groups that begin with '${prefix}'`);
    });
    await this.#closeStretches(log);
    return log;
  }

  async read(): Promise<GroupState> {
    return (await this.#findLog())?.groupState ?? { record: undefined, members: [] };
  }

  async save(record: GroupRecord): Promise<boolean> {
    const log = await this.#lazyLog.get();
    const isSaved = await log.update(async (state) => {
      if ((state.record?.revision ?? 0) !== record.revision - 1) return undefined;
      const stretches = { ...state.stretches };
      for (const lane of record.ordered) {
        const earlier = stretchesOf(state, lane);
        if (!earlier.some(isOpen))
          stretches[lane] = opened(await this.#stillNeeded(lane, earlier), await this.#frontier());
      }
      return { record, stretches };
    });
    if (isSaved) await this.#closeStretches(log);
    return isSaved;
  }

  async add(lane: string, message: LaneMessage): Promise<void> {
    await this.create(lane);
    const { writer } = await this.#cluster.get();
    const place = await writer.write(
      writeRecord(laneOf(this.main, lane).topic, message, { note: message.note }),
    );
    this.addedTo(lane).set(place.partition, place);
  }

  async depth(lane: string): Promise<QueueDepth> {
    const cluster = await this.#cluster.get();
    const own = laneOf(this.main, lane);
    const log = await this.#findLog();
    const stretches = log ? stretchesOf(log.state, lane) : [];
    const followed = stretches.length > 0 ? await cluster.backlog({ ...own, topic: this.main.topic }) : [];
    const ranges = [
      ...(await cluster.backlog(own)).flatMap(({ unfinished }) => unfinished),
      ...followed.flatMap(({ unfinished, partition }) =>
        intersect(unfinished, rangesOf(stretches, partition)),
      ),
    ];
    return { waiting: sizeOf(ranges) };
  }

  /** The empty topic stays. Other processes may be writing to it, and their clients would wait for it. */
  async remove(lane: string): Promise<void> {
    if (this.#isDeleted) return;
    const cluster = await this.#cluster.get();
    const spans = await cluster.spans(laneOf(this.main, lane).topic);
    if (spans.length > 0)
      await cluster.trim(spans.map(({ topic, partition, end }) => ({ topic, partition, offset: end })));
    this.#added.delete(lane);
    const log = await this.#findLog();
    await log?.update(async (state) => {
      if (stretchesOf(state, lane).length === 0) return undefined;
      const stretches = { ...state.stretches };
      if (state.record?.ordered.includes(lane)) stretches[lane] = opened([], await this.#ends());
      else delete stretches[lane];
      return { ...state, stretches };
    });
  }

  async close(): Promise<void> {
    await this.#log?.close();
  }

  /** The group's topics have been deleted, so no lane is left to remove. */
  async deleted(): Promise<void> {
    this.#isDeleted = true;
    await this.close();
  }

  /** Creates the lane's topic unless it exists, and resolves to its number of partitions. */
  create(lane: string): Promise<number> {
    let partitions = this.#created.get(lane);
    if (!partitions) {
      const settings = {
        'cleanup.policy': 'delete',
        'retention.ms': '-1',
        'retention.bytes': '-1',
        'max.message.bytes': String(maxLaneBytes(this.#config)),
      };
      this.#created.set(lane, (partitions = this.#createTopic(lane, settings)));
      partitions.catch(() => this.#created.delete(lane));
    }
    return partitions;
  }

  /** For each partition of the lane, the last record that this connection added and may not have read. */
  addedTo(lane: string): Map<number, Required<Place>> {
    if (!this.#added.has(lane)) this.#added.set(lane, new Map());
    return this.#added.get(lane)!;
  }

  isOrdered(lane: string): boolean {
    return this.#log!.state.record?.ordered.includes(lane) ?? false;
  }

  /** The offsets of a partition of the main topic that belong to the lane. */
  shareOf(lane: string, { partition }: Place): Ranges {
    return rangesOf(stretchesOf(this.#log!.state, lane), partition);
  }

  /** The lanes that are sure to get this message of the main topic. */
  copiedTo({ partition }: Place, offset: number): string[] {
    const { stretches } = this.#log!.state;
    return Object.keys(stretches).filter((lane) => {
      // A stretch that is about to be closed may turn out to end before this message.
      const certain = this.isOrdered(lane)
        ? stretches[lane]!
        : stretches[lane]!.filter((one) => !isOpen(one));
      return firstFrom(rangesOf(certain, partition), offset) === offset;
    });
  }

  /**
   * Ends the stretches of lanes that are no longer ordered. This is a step of its own, after the record is
   * saved: until then members still count on the lane, so the end must be read from the topic afterwards.
   */
  async #closeStretches(log: GroupLog): Promise<void> {
    await log.update(async (state) => {
      const ending = Object.entries(state.stretches).filter(
        ([lane, stretches]) => stretches.some(isOpen) && !state.record?.ordered.includes(lane),
      );
      if (ending.length === 0) return undefined;
      const ends = await this.#ends();
      const stretches = { ...state.stretches };
      for (const [lane, open] of ending) stretches[lane] = closed(open, ends);
      return { ...state, stretches };
    });
  }

  /** Leaves out the stretches that both the lane and the group are done with. */
  async #stillNeeded(lane: string, stretches: readonly Stretch[]): Promise<readonly Stretch[]> {
    if (stretches.length === 0) return stretches;
    const cluster = await this.#cluster.get();
    const ofLane = await cluster.backlog({ ...this.main, group: laneOf(this.main, lane).group });
    const backlog = [...ofLane, ...(await cluster.backlog(this.main))];
    return stretches.filter((stretch) =>
      backlog.some(
        ({ unfinished, partition }) => intersect(unfinished, rangesOf([stretch], partition)).length > 0,
      ),
    );
  }

  /** How far the group has read. A lane that begins there gets the group's backlog too, in order. */
  async #frontier(): Promise<number[]> {
    const cluster = await this.#cluster.get();
    const spans = await cluster.spans(this.main.topic);
    const commits = await cluster.commits(this.main.group, spans);
    return spans.map(({ offset, end }, index) =>
      Math.min(end, Math.max(offset, readBookmark(commits[index]).unfinished.at(-1)![0])),
    );
  }

  async #ends(): Promise<number[]> {
    const spans = await (await this.#cluster.get()).spans(this.main.topic);
    if (spans.length === 0) throw new MissingTopicError(this.main.topic);
    return spans.map(({ end }) => end);
  }

  /** The log as it is now, if the group has one. */
  async #findLog(): Promise<GroupLog | undefined> {
    const { topic } = laneOf(this.main, LISTENERS);
    if (!this.#lazyLog.started && !(await (await this.#cluster.get()).describe(topic))) return undefined;
    const log = await this.#lazyLog.get();
    await log.catchUp();
    return log;
  }

  async #openLog(): Promise<GroupLog> {
    await this.#createTopic(LISTENERS, LOG_SETTINGS, 1);
    const cluster = await this.#cluster.get();
    const log = new GroupLog(this.#config, this.#context, cluster, laneOf(this.main, LISTENERS));
    await log.open();
    return (this.#log = log);
  }

  async #createTopic(lane: string, config: Record<string, string>, count?: number): Promise<number> {
    const cluster = await this.#cluster.get();
    const { topic } = laneOf(this.main, lane);
    return cluster.ensure(topic, { like: this.main.topic, config, count }).catch((error: KafkaError) => {
      if (error.code === Code.topicDenied) throw this.#denial(['Create', 'Read', 'Write', 'Delete']);
      if (error.code !== Code.policyViolation) throw error;
      throw new RefusedError(`the broker refuses to create the topic '${topic}': ${error.message}`);
    });
  }

  #denial(rights: string[]): RefusedError {
    const list = `${rights.length > 1 ? 'rights' : 'right'} ${new Intl.ListFormat('en-GB').format(rights)}`;
    return new RefusedError(
      `the user needs the ${list} on the topics that begin with '${lanePrefixOf(this.main).topic}'`,
    );
  }
}
