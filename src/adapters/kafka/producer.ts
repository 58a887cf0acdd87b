import { DeniedError, RefusedError } from '../../broker/errors.js';
import type { ConnectionContext } from '../../broker/adapter.js';
import { construct, openClient, type Config } from './client.js';
import { Code, promised, type DriverConfig, type KafkaError, type Place, type Producer } from './driver.js';
import { FirstWrites, type Report } from './first-writes.js';
import type { KafkaRecord } from './record.js';
import { findTopic } from './topics.js';

/** The offset of a record that the driver takes for stored only because a later one was. It may be lost. */
const NO_OFFSET = -1001;

interface Sent {
  readonly record: KafkaRecord;
  readonly resolve: (report: Report) => void;
}

const shareKey = (a: KafkaRecord, b: KafkaRecord): boolean =>
  a.key !== null && b.key !== null && a.topic === b.topic && String(a.key) === String(b.key);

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
  /** The records that the driver has, by their tickets, oldest first. */
  readonly #open = new Map<number, Sent>();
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
        this.#reported(report.opaque, error ?? report),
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
    while (this.#singles) await this.#singles;
    const report = await this.#produce(record);
    return isTooLarge(report) ? this.#produceAlone(record) : report;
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

  #produce(record: KafkaRecord): Promise<Report> {
    return new Promise((resolve) => this.#send({ record, resolve }));
  }

  #send(sent: Sent): void {
    const { topic, partition, key, value, headers } = sent.record;
    const ticket = ++this.#tickets;
    this.#open.set(ticket, sent);
    try {
      this.client.produce(topic, partition ?? null, value, key, Date.now(), ticket, headers);
    } catch (error) {
      this.#reported(ticket, error as KafkaError);
    }
  }

  #reported(ticket: number, report: Report): void {
    const sent = this.#open.get(ticket);
    if (!sent) return;
    if (!('message' in report) && report.offset === NO_OFFSET) return this.#sendAgain(ticket, sent);
    this.#open.delete(ticket);
    if (this.#open.size === 0) this.#onEmptied?.();
    sent.resolve(report);
  }

  /** The broker may have the record after all. Its key's later records go again too, so that it is not the last. */
  #sendAgain(from: number, first: Sent): void {
    const again: Sent[] = [];
    for (const [ticket, sent] of this.#open) {
      if (ticket !== from && !(ticket > from && shareKey(sent.record, first.record))) continue;
      this.#open.delete(ticket);
      again.push(sent);
    }
    for (const sent of again) this.#send(sent);
  }
}
