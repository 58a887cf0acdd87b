import type { ConnectionContext } from '../../broker/adapter.js';
import { construct, consumerProperties, openClient, type Config } from './client.js';
import type { Span } from './cluster.js';
import { promised, type KafkaConsumer, type KafkaMessage } from './driver.js';

/** A client that reads a partition or commits for a group, and never joins the group. */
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
      'enable.partition.eof': true,
    };
    const client = construct(() => new config.kafka.KafkaConsumer(properties));
    const close = await openClient(client, config, context, () =>
      promised((done) => client.disconnect(done)),
    );
    return new Reader(client, close);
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
