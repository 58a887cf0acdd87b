import { promisify } from 'node:util';
import { kafkaTransport } from 'headgate/kafka';
import { importServer, overBus, PREFETCH, timeRoundTrips, windowsOf } from '../broker-run.js';

export const rounds = 3;

const { kafkaIsMissing, loadKafkaDriver, startKafka } = await importServer('kafka');

export const start = () => !kafkaIsMissing() && startKafka({ optimized: true });

const call = (client, method, ...args) => promisify(client[method]).apply(client, args);

const contenders = {
  Headgate: (broker, topic, handler) =>
    overBus(kafkaTransport({ brokers: [broker], topic, group: topic }), handler),

  /** With the same safety: an idempotent producer that awaits each report, and commits of what was handled. */
  async 'a bare loop'(broker, topic, handler) {
    const { Producer, KafkaConsumer } = loadKafkaDriver();
    let unreported = 0;
    let onReported;
    const writer = new Producer({
      'bootstrap.servers': broker,
      'enable.idempotence': true,
      'linger.ms': 1,
      dr_cb(error) {
        if (error) throw error;
        if (--unreported === 0) onReported();
      },
    });
    await call(writer, 'connect', { topic });
    writer.setPollInBackground(true);
    while (!(await call(writer, 'getMetadata', { topic })).topics[0]?.partitions.length);

    // The driver commits each second what the loop has marked as handled.
    const reader = new KafkaConsumer({
      'bootstrap.servers': broker,
      'group.id': topic,
      'auto.offset.reset': 'earliest',
      'auto.commit.interval.ms': 1000,
      'enable.auto.offset.store': false,
    });
    await call(reader, 'connect', { topic });
    reader.setDefaultConsumeTimeout(5);
    reader.subscribe([topic]);
    let isFinished = false;
    const loop = (async () => {
      while (!isFinished) {
        const messages = await call(reader, 'consume', PREFETCH);
        await Promise.all(messages.map(({ value }) => handler(JSON.parse(value))));
        const next = new Map(messages.map(({ partition, offset }) => [partition, offset + 1]));
        if (next.size > 0)
          reader.offsetsStore([...next].map(([partition, offset]) => ({ topic, partition, offset })));
      }
    })();
    return {
      async publish(count) {
        for (const events of windowsOf(count)) {
          unreported = events.length;
          for (const event of events) writer.produce(topic, null, Buffer.from(JSON.stringify(event)));
          await new Promise((resolve) => (onReported = resolve));
        }
      },
      async finish() {
        isFinished = true;
        await loop;
        await Promise.all([call(reader, 'disconnect'), call(writer, 'disconnect', 0)]);
      },
    };
  },
};

export const measure = ({ contender }, scale, url) =>
  timeRoundTrips(
    (name, handler) => contenders[contender](new URL(url).host, name, handler),
    Math.ceil(100_000 * scale),
  );

export const rows = [
  {
    work: 'Kafka, rate from publish to acknowledged',
    ours: { contender: 'Headgate' },
    peer: { contender: 'a bare loop' },
    figure: 'rate',
  },
];
