import type { ConnectionContext, Depth } from '../../broker/adapter.js';
import { RefusedError } from '../../broker/errors.js';
import type { Config } from './client.js';
import type { Cluster } from './cluster.js';
import { liveLetters } from './dead-letters.js';
import { Code, except, promised, type KafkaError } from './driver.js';
import { sizeOf, type Ranges } from './ranges.js';
import { Reader } from './reader.js';
import {
  deadLetterTopic,
  laneOf,
  lanePrefixOf,
  LISTENERS,
  MissingTopicError,
  oldRetriesOf,
  type Queue,
} from './topics.js';

/** librdkafka's names for the newest offset. */
const LATEST: readonly unknown[] = ['latest', 'largest', 'end'];

const count = (backlog: { unfinished: Ranges }[]): number =>
  sizeOf(backlog.flatMap(({ unfinished }) => unfinished));

/** What can be done with a group without joining it. */
export class Group {
  readonly #config: Config;
  readonly #context: ConnectionContext;
  readonly #cluster: Cluster;
  readonly #main: Queue;

  constructor(config: Config, context: ConnectionContext, cluster: Cluster, group: string) {
    this.#config = config;
    this.#context = context;
    this.#cluster = cluster;
    this.#main = { topic: config.topic, group };
  }

  /** Only the commits show, so `waiting` includes what the members are working on. */
  async depth(): Promise<Depth> {
    const [cluster, main] = [this.#cluster, this.#main];
    const events = await cluster.backlog(main);
    const retries = await cluster.backlog(oldRetriesOf(main));
    const [letters] = await cluster.spans(deadLetterTopic(main));
    const hasTraces = letters || retries.length > 0 || events.some(({ isCommitted }) => isCommitted);
    if (!hasTraces && !(await cluster.describe(laneOf(main, LISTENERS).topic))) throw this.#missing();
    const hasLetters = letters && letters.offset < letters.end;
    return {
      waiting: count(events),
      retrying: count(retries),
      deadLetters: hasLetters ? (await this.#withReader((reader) => liveLetters(reader, letters))).size : 0,
    };
  }

  /** Tries the right to read as the group. If the user wants a new group to skip what the topic holds, it does so. */
  async prepare(): Promise<void> {
    const { topic, group } = this.#main;
    if ((await this.#cluster.lacks(topic, ['Read'])).length > 0)
      throw new RefusedError(`the user needs the right Read on the topic '${topic}'`);
    if (this.#startsAtEnd) await this.declare();
    else await this.#cluster.commits(group, [{ topic, partition: 0 }]);
  }

  /** Gives each partition a commit, unless it has one. */
  async declare(): Promise<void> {
    const backlog = await this.#cluster.backlog(this.#main);
    if (backlog.length === 0) throw new RefusedError(new MissingTopicError(this.#main.topic).message);
    const fresh = backlog.filter(({ isCommitted }) => !isCommitted);
    if (fresh.length === 0) return;
    // A partition that was added after the group began has only events that the group must get.
    const skips = this.#startsAtEnd && fresh.length === backlog.length;
    const commits = fresh.map(({ topic, partition, offset, end }) => ({
      topic,
      partition,
      offset: skips ? end : offset,
    }));
    // Only its members may commit for a group that has any.
    await this.#withReader(({ client }) => promised((done) => client.commitCb(commits, done))).catch(
      except(Code.unknownMember),
    );
  }

  async delete(): Promise<void> {
    const [cluster, main] = [this.#cluster, this.#main];
    const hadOffsets = await cluster.deleteGroup(main.group).catch((error: KafkaError) => {
      if (error.code !== Code.nonEmptyGroup) throw error;
      throw new RefusedError(`the group '${main.group}' still has consumers`);
    });
    const [prefix, retries, all] = [lanePrefixOf(main), oldRetriesOf(main), await cluster.topics()];
    // A name with a further dot is that of another group, whose name begins with this one's.
    const lanes = all.flatMap((topic) => {
      const lane = topic.slice(prefix.topic.length);
      return topic.startsWith(prefix.topic) && !lane.includes('.') ? [laneOf(main, lane)] : [];
    });
    const queues = [...lanes, retries].filter(({ topic }) => all.includes(topic));
    for (const { topic, group } of queues) {
      await cluster.deleteGroup(group);
      await cluster.deleteTopic(topic);
    }
    const hasLetters = all.includes(deadLetterTopic(main));
    if (hasLetters) await cluster.deleteTopic(deadLetterTopic(main));
    if (!hadOffsets && !hasLetters && queues.length === 0) throw this.#missing();
  }

  get #startsAtEnd(): boolean {
    return LATEST.includes(this.#config.shared['auto.offset.reset']);
  }

  async #withReader<T>(work: (reader: Reader) => Promise<T>): Promise<T> {
    // A reader's failure is this call's alone, and must not end the bus's connection.
    const reader = await Reader.open(this.#config, { ...this.#context, lost() {} }, this.#main.group);
    try {
      return await work(reader);
    } finally {
      await reader.close();
    }
  }

  #missing(): Error {
    return new RefusedError(`the topic '${this.#main.topic}' has no group '${this.#main.group}'`);
  }
}
