import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'vitest';
import { connect } from '../../../src/adapters/kafka/connection.js';
import type { KafkaLanes } from '../../../src/adapters/kafka/lanes/lanes.js';
import { folderWith } from '../../support/command.js';
import { run } from '../../support/run.js';
import { chaosTest } from '../long/chaos.js';
import { createTopic, read } from './admin.js';
import { describeLong } from '../long/run.js';
import { orderTest } from '../long/order.js';
import { KAFKA_CLASS_PATH, kafkaIsMissing, loadKafkaDriver, startKafka } from '../servers/kafka.js';
import { busOn, uniqueName } from '../support.js';
import { transportFor } from '../transport-for.js';

const python = join(import.meta.dirname, '../../../.cache/cloudevents/bin/python');

/** Sends one event for each line of a file, with that line as its key. */
const JAVA_PRODUCER = `
import java.nio.file.*;
import java.util.Map;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.StringSerializer;

class Send {
  public static void main(String[] args) throws Exception {
    var text = new StringSerializer();
    var event = "{\\"specversion\\":\\"1.0\\",\\"id\\":\\"1\\",\\"source\\":\\"java\\",\\"type\\":\\"sale\\"}";
    try (var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", args[0]), text, text)) {
      for (var key : Files.readAllLines(Path.of("keys"))) producer.send(new ProducerRecord<>(args[1], key, event)).get();
    }
  }
}`;

const PYTHON_READER = `
import json
from cloudevents.core.bindings.kafka import KafkaMessage, from_kafka_event

for record in json.load(open("records", encoding="utf-8")):
    headers = {name: text.encode() for name, text in record["headers"].items()}
    event = from_kafka_event(KafkaMessage(headers, record["key"], record["value"].encode()))
    print(json.dumps({
        "id": event.get_id(), "source": event.get_source(), "topic": event.get_type(), "data": event.get_data(),
        "time": round(event.get_time().timestamp() * 1000), "key": event.get_extension("partitionkey"),
    }))`;

const missing =
  kafkaIsMissing() ?? (existsSync(python) ? undefined : "Python's SDK, with scripts/install-kafka-peers.sh");

describeLong({ name: 'Kafka', missing, start: () => startKafka() }, (server) => {
  it("puts a key in the same partition as Kafka's Java producer does", async (t) => {
    const name = uniqueName();
    await createTopic(server, name, 7);
    // Every length of tail that the hash treats apart, with bytes above 127 among them.
    const keys = Array.from({ length: 200 }, (_, n) => `${['', 'customer-', 'é', '注文', '🙂 '][n % 5]}${n}`);
    const folder = folderWith({ 'Send.java': JAVA_PRODUCER, keys: keys.join('\n') });
    await run('java', ['-cp', KAFKA_CLASS_PATH, 'Send.java', new URL(server.url).host, name], folder);
    const { bus, events, acknowledged } = busOn(t, transportFor(server.url, name, { group: name }));
    await Promise.all(keys.map((key) => bus.publish('sale', 1, { key })));

    const records = await read(server, name, 2 * keys.length);
    const partitionsBy = (source: string) =>
      new Map(
        records
          .filter(({ value }) => JSON.parse(value).source === source)
          .map(({ key, partition }) => [`${key}`, partition]),
      );
    t.expect(partitionsBy('headgate')).toEqual(partitionsBy('java'));
    t.expect([partitionsBy('java').size, new Set(partitionsBy('java').values()).size]).toEqual([200, 7]);

    await bus.start();
    await acknowledged(2 * keys.length);
    t.expect(
      events
        .filter(({ source }) => source === 'java')
        .map(({ key }) => String(key))
        .toSorted(),
    ).toEqual(keys.toSorted());
  });

  it("writes events that Python's CloudEvents SDK reads", async (t) => {
    const name = uniqueName();
    const { bus, events, acknowledged } = busOn(
      t,
      transportFor(server.url, name, { group: name, source: '/shop' }),
    );
    await bus.start();
    const data = [{ id: 'A-1', lines: [{ what: 'café 🙂', price: 2.5 }] }, 'text', 7, [1, 2], null];
    for (const one of data) await bus.publish('order.placed', one, { key: 'clé' });
    await acknowledged(data.length);
    const records = (await read(server, name, data.length)).map(({ key, value, headers }) => ({
      key: `${key}`,
      value: `${value}`,
      headers: Object.fromEntries(
        headers.flatMap(Object.entries).map(([name, text]: any) => [name, `${text}`]),
      ),
    }));
    const output = await run(python, ['-c', PYTHON_READER], folderWith({ records: JSON.stringify(records) }));
    t.expect(
      output
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ).toEqual(
      events.map(({ id, time }, n) => ({
        id,
        time,
        source: '/shop',
        topic: 'order.placed',
        key: 'clé',
        data: data[n],
      })),
    );
  });

  // The broker refuses the first batch of about one new topic in ten, and then takes the second.
  it("keeps all that is written to 150 new lanes, in each key's order", async (t) => {
    const name = uniqueName();
    await createTopic(server, name);
    const life = new AbortController();
    t.onTestFinished(() => life.abort());
    // Small batches, so that several are under way at once.
    const shared = { 'bootstrap.servers': new URL(server.url).host, 'batch.num.messages': 2 };
    const connection = await connect(
      { kafka: loadKafkaDriver(), shared, topic: name, maxEventBytes: 1_000_000, sendTimeoutMs: 10_000 },
      { signal: life.signal, lost() {}, warn() {} },
    );
    const lanes = connection.lanes!('g') as KafkaLanes;
    const numbers = Array.from({ length: 80 }, (_, n) => n);
    const keyOf = (n: number) => `key-${n % 20}`;
    const byKey = (a: number, b: number) => keyOf(a).localeCompare(keyOf(b));
    for (let index = 0; index < 150; index++) {
      const lane = `lane-${index}`;
      await lanes.create(lane);
      await Promise.all(
        numbers.map((n) => lanes.add(lane, { body: Buffer.from(`${n}`), note: '', key: keyOf(n) })),
      );
      t.expect(await lanes.depth(lane)).toEqual({ waiting: numbers.length });
      const records = await read(server, `${name}.lanes.g.${lane}`, numbers.length);
      t.expect(records.map(({ value }) => Number(value)).sort(byKey)).toEqual(numbers.toSorted(byKey));
    }
    await connection.deleteGroup!('g');
  });

  chaosTest(server);
  orderTest(server, { kills: 10, options: {} });
});
