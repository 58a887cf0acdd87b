import { RefusedError } from '../../broker/errors.js';
import type { ConnectionContext } from '../../broker/adapter.js';
import { construct, openClient, watchCluster, type Config } from './client.js';
import { Code, promised, type KafkaError, type Producer } from './driver.js';
import { findTopic } from './topics.js';

interface KafkaRecord {
  readonly topic: string;
  readonly partition?: number | undefined;
  readonly key: string | Buffer | null;
  readonly value: Buffer | null;
  readonly headers: Record<string, string>[];
}

export class TooLargeError extends RefusedError {}

const isTooLarge = ({ code }: KafkaError): boolean =>
  code === Code.messageTooLarge || code === Code.recordListTooLarge;

export class Writer {
  close!: () => Promise<void>;
  readonly #producer: Producer;
  readonly #topic: string;
  readonly #context: ConnectionContext;
  readonly #partitionCounts = new Map<string, Promise<number>>();
  /** Settles each record that the driver has, by its ticket. */
  readonly #open = new Map<number, (error: KafkaError | null) => void>();
  #tickets = 0;
  #onEmptied: (() => void) | undefined;
  /** Resolves when the records of refused batches have been tried one by one. Others wait for it. */
  #singles: Promise<unknown> | undefined;

  constructor(config: Config, context: ConnectionContext) {
    const properties = {
      'linger.ms': 1,
      // Room for the key and for a dead letter's note.
      'message.max.bytes': Math.min(Math.max(config.maxEventBytes, 1_000_000) + 32_768, 1_000_000_000),
      // The Java client's partitioner, so that a key means the same partition to both.
      partitioner: 'murmur2_random',
      ...config.shared,
      'enable.idempotence': true,
      'delivery.report.only.error': false,
      dr_cb: (error: KafkaError | null, { opaque }: { opaque: number }) => this.#open.get(opaque)?.(error),
    };
    this.#producer = construct(() => new config.kafka.Producer(properties));
    this.#topic = config.topic;
    this.#context = context;
  }

  async open(): Promise<void> {
    const producer = this.#producer;
    // Only a poll brings out a failed login, and the background poll cannot be set before connecting.
    const polling = setInterval(() => producer.isConnected() && producer.poll(), 50);
    this.close = await openClient(producer, this.#topic, this.#context, () =>
      promised((done) => producer.disconnect(0, done)),
    ).finally(() => clearInterval(polling));
    producer.setPollInBackground(true);
    watchCluster(producer, this.#topic, this.#context);
  }

  /** Rejects if there is no such topic. librdkafka would wait 30 s for it without a word. */
  partitionsOf(topic: string): Promise<number> {
    let count = this.#partitionCounts.get(topic);
    if (!count) {
      this.#partitionCounts.set(topic, (count = findTopic(this.#producer, topic)));
      count.catch(() => this.#partitionCounts.delete(topic));
    }
    return count;
  }

  /** Resolves when every in-sync replica has the record. */
  async write(record: KafkaRecord): Promise<void> {
    await this.partitionsOf(record.topic);
    while (this.#singles) await this.#singles;
    let error = await this.#produce(record);
    if (error && isTooLarge(error)) error = await this.#produceAlone(record);
    if (!error) return;
    // After a fatal error this producer refuses every record, and only a new one helps.
    if (error.code === Code.fatal) this.#context.lost(error);
    if (error.code === Code.unknownTopic) this.#partitionCounts.delete(record.topic);
    const message = `${error.message} (topic '${record.topic}')`;
    if (isTooLarge(error)) throw new TooLargeError(message);
    throw new Error(message);
  }

  /** The broker's limit is on a batch, and a refusal comes to every record in it. */
  #produceAlone(record: KafkaRecord): Promise<KafkaError | null> {
    const result = Promise.resolve(this.#singles).then(async () => {
      if (this.#open.size > 0) await new Promise<void>((resolve) => (this.#onEmptied = resolve));
      const error = await this.#produce(record);
      if (this.#singles === result) this.#singles = undefined;
      return error;
    });
    return (this.#singles = result);
  }

  #produce({ topic, partition, key, value, headers }: KafkaRecord): Promise<KafkaError | null> {
    return new Promise((resolve) => {
      const ticket = ++this.#tickets;
      const settle = (error: KafkaError | null): void => {
        this.#open.delete(ticket);
        if (this.#open.size === 0) this.#onEmptied?.();
        resolve(error);
      };
      this.#open.set(ticket, settle);
      try {
        this.#producer.produce(topic, partition ?? null, value, key, Date.now(), ticket, headers);
      } catch (error) {
        settle(error as KafkaError);
      }
    });
  }
}
