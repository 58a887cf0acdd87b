import type { ConnectionContext } from '../../broker/adapter.js';
import { construct, consumerProperties, openClient, REQUEST_TIMEOUT_MS, type Config } from './client.js';
import { promised, type KafkaConsumer, type KafkaMessage, type Place, type Watermarks } from './driver.js';
import { partitionsOf } from './topics.js';

/** A partition, from its oldest offset to the one after its newest. */
export type Span = Required<Place> & { end: number };

/** A client that looks at topics and at a group's offsets, and never joins the group. */
export class Reader {
  #reachedEnd = false;

  private constructor(
    readonly client: KafkaConsumer,
    readonly close: () => Promise<void>,
  ) {
    client.setDefaultConsumeTimeout(20);
    client.on('partition.eof', () => (this.#reachedEnd = true));
  }

  static async open(config: Config, context: ConnectionContext, group: string): Promise<Reader> {
    const properties = {
      'fetch.wait.max.ms': 50,
      ...consumerProperties(config, group),
      'allow.auto.create.topics': false,
      'auto.offset.reset': 'earliest',
      'enable.partition.eof': true,
    };
    const client = construct(() => new config.kafka.KafkaConsumer(properties));
    const close = await openClient(client, config.topic, context, () =>
      promised((done) => client.disconnect(done)),
    );
    return new Reader(client, close);
  }

  /** One for each partition, and none if there is no such topic. */
  async spansOf(topic: string): Promise<Span[]> {
    const spans: Span[] = [];
    const count = await partitionsOf(this.client, topic);
    for (let partition = 0; partition < count; partition++) {
      const { lowOffset, highOffset } = await promised<Watermarks>((done) =>
        this.client.queryWatermarkOffsets(topic, partition, REQUEST_TIMEOUT_MS, done),
      );
      spans.push({ topic, partition, offset: lowOffset, end: highOffset });
    }
    return spans;
  }

  /** The last offsets of a span may hold no record, after a compaction or a transaction. */
  async *scan({ end, ...start }: Span): AsyncGenerator<KafkaMessage> {
    if (start.offset >= end) return;
    this.client.assign([start]);
    for (this.#reachedEnd = false; !this.#reachedEnd;) {
      for (const message of await promised<KafkaMessage[]>((done) => this.client.consume(100, done))) {
        if (message.offset >= end) return;
        yield message;
      }
    }
  }
}
