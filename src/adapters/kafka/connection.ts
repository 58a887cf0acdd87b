import { delayTier } from '../../broker/delay-tier.js';
import { RefusedError } from '../../broker/errors.js';
import type { Connection, ConnectionContext, RawMessage, StoredMessage } from '../../broker/adapter.js';
import type { Config } from './client.js';
import { GroupConsumer } from './consumer.js';
import { deadLetterStore } from './dead-letters.js';
import { Group } from './group.js';
import { Writer } from './producer.js';
import { Reader } from './reader.js';
import { writeHeaders, type Marks } from './record.js';
import { deadLetterTopic, MissingTopicError, retryTopic } from './topics.js';

export async function connect(config: Config, context: ConnectionContext): Promise<Connection> {
  const { topic } = config;
  const writer = new Writer(config, context);
  await writer.open();
  let consumer: GroupConsumer | undefined;

  const write = (to: string, message: RawMessage, marks: Marks, partition?: number): Promise<void> =>
    writer.write({
      topic: to,
      partition,
      key: message.key ?? null,
      value: Buffer.from(message.body.buffer, message.body.byteOffset, message.body.length),
      headers: writeHeaders(message.headers, marks),
    });

  /** Each partition of the retry topic is one tier, and the last takes all longer delays. */
  async function postpone(group: string, message: StoredMessage, delayMs: number): Promise<void> {
    const { note } = message;
    // A replay goes in the main topic, where version 0.1 finds it too.
    if (delayMs === 0 && !consumer?.readsRetries) return write(topic, message, { group, note });
    const retries = retryTopic(topic, group);
    const count = await writer.partitionsOf(retries).catch((error: Error) => {
      throw error instanceof MissingTopicError ? new RefusedError(error.message) : error;
    });
    const due = String(Math.ceil(Date.now() + delayMs));
    return write(retries, message, { note, due }, Math.min(delayTier(delayMs), count - 1));
  }

  return {
    send: ({ body, key, onlyFor }) => write(topic, { body: Buffer.from(body), key }, { group: onlyFor }),

    async consume(group, prefetch, consumerContext) {
      consumer = new GroupConsumer({ config, context, group, prefetch, consumerContext }, writer);
      await consumer.join();
      return consumer;
    },

    postpone,
    deadLetters: (group) =>
      deadLetterStore(deadLetterTopic(topic, group), writer, () => Reader.open(config, context, group)),
    depth: (group) => new Group(config, context, group).depth(consumer !== undefined),
    async declareGroup(group) {
      await writer.partitionsOf(topic);
      await new Group(config, context, group).declare();
    },
    deleteGroup: (group) => new Group(config, context, group).delete(),

    async close() {
      await consumer?.leave();
      await writer.close();
    },
  };
}
