import { DeniedError, RefusedError } from '../../broker/errors.js';
import type { ConnectionContext } from '../../broker/adapter.js';
import { construct, openClient, type Config } from './client.js';
import { Code, promised, type DriverConfig, type KafkaError, type Place, type Producer } from './driver.js';
import { FirstWrites, type Report } from './first-writes.js';
import type { KafkaRecord } from './record.js';
import { findTopic } from './topics.js';

/** The offset of a record that the driver takes for stored only because a later one was. It may be lost. */
const NO_OFFSET = -1001;

export class TooLargeError extends RefusedError {}

const isTooLarge = (report: Report): boolean =>
  'code' in report && (report.code === Code.messageTooLarge || report.code === Code.recordListTooLarge);

/** Leaves room for the key and for a note. */
export const maxRecordBytes = ({ maxEventBytes }: Config): number =>
  Math.min(Math.max(maxEventBytes, 1_000_000) + 32_768, 1_000_000_000);

export class Writer {
  close!: () => Promise<void>;
  readonly client: Producer;
  readonly #config: Config;
  readonly #context: ConnectionContext;
  readonly #topics = new Map<string, Promise<FirstWrites>>();
  /** Settles each record that the driver has, by its ticket. */
  readonly #open = new Map<number, (report: Report) => void>();
  #tickets = 0;
  #onEmptied: (() => void) | undefined;
  /** Resolves when the records of refused batches have been tried one by one. Others wait for it. */
  #singles: Promise<unknown> | undefined;

  constructor(config: Config, context: ConnectionContext, overrides: DriverConfig = {}) {
    const properties = {
      'linger.ms': 1,
      'message.max.bytes': maxRecordBytes(config),
      // The Java client's partitioner, so that a key means the same partition to both.
      partitioner: 'murmur2_random',
      ...config.shared,
      ...overrides,
      'enable.idempotence': true,
      'delivery.report.only.error': false,
      dr_cb: (error: KafkaError | null, report: Required<Place> & { opaque: number }) =>
        this.#open.get(report.opaque)?.(error ?? report),
    };
    this.client = construct(() => new config.kafka.Producer(properties));
    this.#config = config;
    this.#context = context;
  }

  async open(): Promise<void> {
    const producer = this.client;
    // Only a poll brings out a failed login, and the background poll cannot be set before connecting.
    const polling = setInterval(() => producer.isConnected() && producer.poll(), 50);
    this.close = await openClient(producer, this.#config, this.#context, () =>
      promised((done) => producer.disconnect(0, done)),
    ).finally(() => clearInterval(polling));
    producer.setPollInBackground(true);
  }

  /** Rejects if there is no such topic. librdkafka would wait 30 s for it without a word. */
  find(topic: string): Promise<FirstWrites> {
    let found = this.#topics.get(topic);
    if (!found) {
      // Half, so that a publish fails with this cause and not with a timeout.
      found = findTopic(this.client, topic, this.#config.sendTimeoutMs / 2).then(
        (count) => new FirstWrites(count),
      );
      this.#topics.set(topic, found);
      found.catch(() => this.#topics.delete(topic));
    }
    return found;
  }

  /** Resolves when every in-sync replica has the record. */
  async write(record: KafkaRecord): Promise<Required<Place>> {
    const firsts = await this.find(record.topic);
    for (let first; (first = firsts.before(record));) await first;
    const reported = this.#store(record);
    firsts.follow(record, reported);
    const report = await reported;
    if (!('message' in report)) return report;
    // After a fatal error this producer refuses every record, and only a new one helps.
    if (report.code === Code.fatal) this.#context.lost(report);
    if (report.code === Code.unknownTopic) this.#topics.delete(record.topic);
    if (report.code === Code.topicDenied)
      throw new DeniedError(`the user needs the right Write on the topic '${record.topic}'`);
    const message = `${report.message} (topic '${record.topic}')`;
    throw isTooLarge(report) ? new TooLargeError(message) : new Error(message);
  }

  async #store(record: KafkaRecord): Promise<Report> {
    for (;;) {
      while (this.#singles) await this.#singles;
      let report = await this.#produce(record);
      if (isTooLarge(report)) report = await this.#produceAlone(record);
      if ('message' in report || report.offset !== NO_OFFSET) return report;
    }
  }

  /** The broker's limit is on a batch, and a refusal comes to every record in it. */
  #produceAlone(record: KafkaRecord): Promise<Report> {
    const result = Promise.resolve(this.#singles).then(async () => {
      if (this.#open.size > 0) await new Promise<void>((resolve) => (this.#onEmptied = resolve));
      const report = await this.#produce(record);
      if (this.#singles === result) this.#singles = undefined;
      return report;
    });
    return (this.#singles = result);
  }

  #produce({ topic, partition, key, value, headers }: KafkaRecord): Promise<Report> {
    return new Promise((resolve) => {
      const ticket = ++this.#tickets;
      const settle = (report: Report): void => {
        this.#open.delete(ticket);
        if (this.#open.size === 0) this.#onEmptied?.();
        resolve(report);
      };
      this.#open.set(ticket, settle);
      try {
        this.client.produce(topic, partition ?? null, value, key, Date.now(), ticket, headers);
      } catch (error) {
        settle(error as KafkaError);
      }
    });
  }
}
