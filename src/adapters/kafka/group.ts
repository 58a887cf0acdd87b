import { RefusedError } from '../../broker/errors.js';
import type { ConnectionContext, Depth } from '../../broker/adapter.js';
import { committedOffsets, REQUEST_TIMEOUT_MS, type Config } from './client.js';
import { liveLetters } from './dead-letters.js';
import { Code, promised, type KafkaError } from './driver.js';
import { Reader, type Span } from './reader.js';
import { deadLetterTopic, MissingTopicError, retryGroup, retryTopic } from './topics.js';

/** What can be done with a group without joining it. */
export class Group {
  readonly #config: Config;
  readonly #context: ConnectionContext;
  readonly #name: string;

  constructor(config: Config, context: ConnectionContext, name: string) {
    this.#config = config;
    this.#context = context;
    this.#name = name;
  }

  /**
   * Only the commits show, so `waiting` includes what the members are working on.
   * @param isJoined The caller is a member, so the group exists, even if it has left no trace yet.
   */
  async depth(isJoined: boolean): Promise<Depth> {
    const { topic } = this.#config;
    const retries = await this.#withReader(
      (reader) => positions(reader, retryTopic(topic, this.#name)),
      retryGroup(this.#name),
    );
    return this.#withReader(async (reader) => {
      const events = await positions(reader, topic);
      const [letters] = await reader.spansOf(deadLetterTopic(topic, this.#name));
      if (!isJoined && !letters && retries.length === 0 && !events.some(({ isCommitted }) => isCommitted))
        throw this.#missing();
      return {
        waiting: lag(events),
        retrying: lag(retries),
        deadLetters: (await liveLetters(reader, letters)).size,
      };
    });
  }

  /** Commits the oldest offset of each partition that has no commit. */
  declare(): Promise<void> {
    const { topic } = this.#config;
    return this.#withReader(async (reader) => {
      const spans = await positions(reader, topic);
      if (spans.length === 0) throw new RefusedError(new MissingTopicError(topic).message);
      const fresh = spans.filter(({ isCommitted }) => !isCommitted);
      if (fresh.length === 0) return;
      // Only its members may commit for a group that has any.
      await promised((done) => reader.client.commitCb(fresh, done)).catch(except(Code.unknownMember));
    });
  }

  delete(): Promise<void> {
    const { kafka, topic } = this.#config;
    const name = this.#name;
    return this.#withReader(async (reader) => {
      const admin = kafka.AdminClient.createFrom(reader.client);
      try {
        const reports = await promised<{ error?: KafkaError }[]>((done) =>
          admin.deleteGroups([name, retryGroup(name)], { timeout: REQUEST_TIMEOUT_MS }, done),
        );
        for (const { error } of reports) if (error) except(Code.groupNotFound)(error);
        let found = reports.some(({ error }) => !error);
        for (const own of [retryTopic(topic, name), deadLetterTopic(topic, name)]) {
          if ((await reader.spansOf(own)).length === 0) continue;
          await promised((done) => admin.deleteTopic(own, REQUEST_TIMEOUT_MS, done));
          found = true;
        }
        if (!found) throw this.#missing();
      } finally {
        admin.disconnect();
      }
    });
  }

  async #withReader<T>(work: (reader: Reader) => Promise<T>, group = this.#name): Promise<T> {
    // A reader's failure is this call's alone, and must not end the bus's connection.
    const reader = await Reader.open(this.#config, { ...this.#context, lost() {} }, group);
    try {
      return await work(reader);
    } finally {
      await reader.close();
    }
  }

  #missing(): Error {
    return new RefusedError(`the topic '${this.#config.topic}' has no group '${this.#name}'`);
  }
}

const except =
  (code: number) =>
  (error: KafkaError): void => {
    if (error.code !== code) throw error;
  };

const lag = (spans: Span[]): number =>
  spans.reduce((sum, { offset, end }) => sum + Math.max(0, end - offset), 0);

/** What the group has yet to commit of each partition. */
async function positions(reader: Reader, topic: string): Promise<(Span & { isCommitted: boolean })[]> {
  const spans = await reader.spansOf(topic);
  if (spans.length === 0) return [];
  const places = spans.map(({ partition }) => ({ topic, partition }));
  const commits = await committedOffsets(reader.client, places);
  return spans.map((span, index) => {
    const committed = commits[index]?.offset ?? -1;
    return { ...span, offset: Math.max(span.offset, committed), isCommitted: committed >= 0 };
  });
}
