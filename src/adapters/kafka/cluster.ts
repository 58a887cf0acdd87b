import { setTimeout as delay } from 'node:timers/promises';
import type { ConnectionContext } from '../../broker/adapter.js';
import { RefusedError } from '../../broker/errors.js';
import { AdminClient, type Request } from './admin-client.js';
import { readBookmark } from './bookmark.js';
import { REQUEST_TIMEOUT_MS, type Config } from './client.js';
import {
  Code,
  except,
  Offset,
  Operation,
  type Commit,
  type KafkaError,
  type NewTopic,
  type Place,
  type Result,
  type TopicDescription,
} from './driver.js';
import { maxRecordBytes, Writer } from './producer.js';
import { intersect, type Ranges } from './ranges.js';
import { MissingTopicError, type Queue } from './topics.js';

/** A partition, from its oldest offset to the one after its newest. */
export type Span = Required<Place> & { end: number };

interface TopicPlan {
  like: string;
  config: Record<string, string>;
  count?: number;
}

/** How long a request is repeated, as while a leader is elected or news of a topic spreads. */
const PATIENCE_MS = 30_000;

const timeout = REQUEST_TIMEOUT_MS;

/** Errors that would come again. */
const FINAL: readonly number[] = [
  Code.topicDenied,
  Code.groupDenied,
  Code.topicExists,
  Code.policyViolation,
  Code.nonEmptyGroup,
  Code.groupNotFound,
];

/** A lane takes copies of what any producer wrote, so its limit is well above the usual one of a topic. */
export const maxLaneBytes = (config: Config): number =>
  Math.max(8 * 1024 * 1024, maxRecordBytes(config), Number(config.shared['message.max.bytes']) || 0);

function checked<T>(result: Result<T>): T {
  if (result.error) throw Object.assign(new Error(result.error.message), { code: result.error.code });
  return result;
}

/**
 * Asks about topics and groups, and writes to lanes. It has a producer of its own, which never makes a broker
 * create a topic with the wrong settings, and whose writes do not wait behind publishes.
 */
export class Cluster {
  readonly #client: AdminClient;
  readonly #signal: AbortSignal;

  private constructor(
    { signal }: ConnectionContext,
    client: AdminClient,
    readonly writer: Writer,
  ) {
    this.#client = client;
    this.#signal = signal;
  }

  /** @param group Any that the user may read. It can ask about the others too. */
  static async open(config: Config, context: ConnectionContext, group: string): Promise<Cluster> {
    const overrides = { 'allow.auto.create.topics': false, 'message.max.bytes': maxLaneBytes(config) };
    const writer = new Writer(config, context, overrides);
    await writer.open();
    const client = await AdminClient.open(config, context, group).catch(async (error: unknown) => {
      await writer.close();
      throw error;
    });
    return new Cluster(context, client, writer);
  }

  async close(): Promise<void> {
    await Promise.all([this.#client.close(), this.writer.close()]);
  }

  /** Undefined if there is no such topic, or the user may not describe it. */
  describe(topic: string): Promise<TopicDescription | undefined> {
    return this.#ask<Result<TopicDescription>[], TopicDescription | undefined>(
      (admin, done) => admin.describeTopics([topic], { timeout, includeAuthorizedOperations: true }, done),
      ([found]) => {
        const code = found!.error?.code;
        return code === Code.unknownTopic || code === Code.topicDenied ? undefined : checked(found!);
      },
    );
  }

  /** Those of these rights that the user lacks on the topic. */
  async lacks(topic: string, rights: (keyof typeof Operation)[]): Promise<string[]> {
    const description = await this.describe(topic);
    if (!description) return rights;
    // Not every broker tells.
    return rights.filter((right) => description.authorizedOperations?.includes(Operation[right]) === false);
  }

  topics(): Promise<string[]> {
    return this.#ask<string[], string[]>(
      (admin, done) => admin.listTopics({ timeout }, done),
      (all) => all,
    );
  }

  /** In the order of `places`, which are of one topic. */
  offsets(places: Place[], which: keyof typeof Offset): Promise<number[]> {
    return this.#insist(() => this.#offsets(places, which));
  }

  /** One for each partition, in order, and none if there is no such topic. */
  spans(topic: string): Promise<Span[]> {
    // A topic that has just been deleted is still described for a moment, so a new try begins with that.
    return this.#insist(async () => {
      const places = (await this.describe(topic))?.partitions.map((_, partition) => ({ topic, partition }));
      if (!places) return [];
      const [oldest, ends] = [await this.#offsets(places, 'oldest'), await this.#offsets(places, 'end')];
      return places.map((place, index) => ({ ...place, offset: oldest[index]!, end: ends[index]! }));
    });
  }

  /** In the order of `places`, with undefined where the group has made none. */
  async commits(group: string, places: Place[]): Promise<(Commit | undefined)[]> {
    if (places.length === 0) return [];
    const partitions = places.map(({ topic, partition }) => ({ topic, partition }));
    const commits = await this.#ask<Result<{ partitions: Result<Commit>[] }>[], Commit[]>(
      (admin, done) => admin.listConsumerGroupOffsets([{ groupId: group, partitions }], { timeout }, done),
      ([result]) => checked(result!).partitions.map(checked),
    ).catch((error: KafkaError) => {
      if (error.code !== Code.groupDenied) throw error;
      throw new RefusedError(`the user needs the right Read on the group '${group}'`);
    });
    return places.map((place) =>
      commits.find(
        ({ topic, partition, offset }) =>
          topic === place.topic && partition === place.partition && offset >= 0,
      ),
    );
  }

  /** For each partition in order, what it holds that the group has not committed as finished. */
  async backlog({ topic, group }: Queue): Promise<(Span & { isCommitted: boolean; unfinished: Ranges })[]> {
    const spans = await this.spans(topic);
    const commits = await this.commits(group, spans);
    return spans.map((span, index) => ({
      ...span,
      isCommitted: commits[index] !== undefined,
      unfinished: intersect(readBookmark(commits[index]).unfinished, [[span.offset, span.end]]),
    }));
  }

  /**
   * Creates the topic unless it exists, and resolves to its number of partitions. It gets as many replicas as the
   * topic `like`, and by default as many partitions.
   */
  async ensure(topic: string, { like, config, count }: TopicPlan): Promise<number> {
    let description = await this.describe(topic);
    if (!description) {
      const { partitions } = (await this.describe(like)) ?? {};
      if (!partitions?.[0]) throw new MissingTopicError(like);
      const wanted: NewTopic = {
        topic,
        num_partitions: count ?? partitions.length,
        replication_factor: partitions[0].replicas.length,
        config,
      };
      await this.#ask((admin, done) => admin.createTopic(wanted, timeout, done), String).catch(
        except(Code.topicExists),
      );
    }
    for (const deadline = performance.now() + PATIENCE_MS; !description?.partitions.length;) {
      if (performance.now() > deadline)
        throw new Error(`the topic '${topic}' was created, but does not appear`);
      if (!(description = await this.describe(topic))) await delay(50);
    }
    return description.partitions.length;
  }

  /** Deletes the records before these offsets. */
  async trim(before: Required<Place>[]): Promise<void> {
    await this.#ask<Result[], unknown>(
      (admin, done) => admin.deleteRecords(before, { timeout, operationTimeout: timeout }, done),
      (results) => results.map(checked),
    );
  }

  /** A request that timed out may have worked, so a topic that is gone counts as deleted. */
  async deleteTopic(topic: string): Promise<void> {
    await this.#insist(() =>
      this.#client
        .request((admin, done) => admin.deleteTopic(topic, timeout, done))
        .catch(except(Code.unknownTopic)),
    );
  }

  /** Resolves to whether there was such a group. */
  async deleteGroup(group: string): Promise<boolean> {
    const result = await this.#ask<Result[], object>(
      (admin, done) => admin.deleteGroups([group], { timeout }, done),
      ([report]) => checked(report!),
    ).catch(except(Code.groupNotFound));
    return result !== undefined;
  }

  async #offsets(places: Place[], which: keyof typeof Offset): Promise<number[]> {
    const asked = places.map(({ topic, partition }) => ({
      topic,
      partition,
      offset: { timestamp: Offset[which] },
    }));
    const results = await this.#client.request<Result<Required<Place>>[]>((admin, done) =>
      admin.listOffsets(asked, { timeout }, done),
    );
    const found = new Map(results.map(checked).map(({ partition, offset }) => [partition, offset]));
    return places.map(({ partition }) => found.get(partition)!);
  }

  #ask<Reply, T>(request: Request<Reply>, read: (reply: Reply) => T): Promise<T> {
    return this.#insist(() => this.#client.request(request).then(read));
  }

  async #insist<T>(work: () => Promise<T>): Promise<T> {
    for (const deadline = performance.now() + PATIENCE_MS; ; await delay(100)) {
      this.#signal.throwIfAborted();
      try {
        return await work();
      } catch (error) {
        if (FINAL.includes((error as KafkaError).code) || performance.now() > deadline) throw error;
      }
    }
  }
}
