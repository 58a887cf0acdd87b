import type { Connection, ConnectionContext, DeadLetterStore } from '../../broker/adapter.js';
import { watchCluster, type Config } from './client.js';
import { Cluster } from './cluster.js';
import { GroupConsumer } from './consume/consumer.js';
import { deadLetterStore } from './dead-letters.js';
import { Group } from './group.js';
import { KafkaLanes } from './lanes/lanes.js';
import { Lazy } from './lazy.js';
import { Writer } from './producer.js';
import { Reader } from './reader.js';
import { writeRecord } from './record.js';

interface Stores {
  readonly lanes: KafkaLanes;
  readonly letters: DeadLetterStore;
}

export async function connect(given: Config, context: ConnectionContext): Promise<Connection> {
  const { topic } = given;
  const writer = new Writer(given, context);
  await writer.open();
  watchCluster(writer.client, topic, context);
  const config = { ...given, isReached: true };

  // A bus that only publishes needs none of these.
  let cluster: Lazy<Cluster> | undefined;
  let consumer: GroupConsumer | undefined;
  const storesByGroup = new Map<string, Stores>();

  const clusterFor = (group: string): Lazy<Cluster> =>
    (cluster ??= new Lazy(() => Cluster.open(config, context, group)));

  const groupOf = async (name: string): Promise<Group> =>
    new Group(config, context, await clusterFor(name).get(), name);

  /** Made once for each group, so that writes which wait for their topic keep their order. */
  function storesOf(group: string): Stores {
    if (!storesByGroup.has(group)) {
      storesByGroup.set(group, {
        lanes: new KafkaLanes(config, context, clusterFor(group), { topic, group }),
        letters: deadLetterStore({ topic, group }, writer, clusterFor(group), () =>
          Reader.open(config, context, group),
        ),
      });
    }
    return storesByGroup.get(group)!;
  }

  return {
    async send({ body, key }) {
      await writer.write(writeRecord(topic, { body: Buffer.from(body), key }, {}));
    },

    async consume(group, prefetch, { recall, changed }) {
      await writer.find(topic);
      await (await groupOf(group)).prepare();
      const { lanes } = storesOf(group);
      const log = await lanes.join();
      log.onChange = changed;
      const around = {
        config,
        context,
        cluster: await clusterFor(group).get(),
        prefetch,
        recall,
        catchUp: () => log.catchUp(),
      };
      consumer = new GroupConsumer(around, lanes, log);
      await consumer.join(lanes.main);
      return consumer;
    },

    lanes: (group) => storesOf(group).lanes,
    deadLetters: (group) => storesOf(group).letters,
    depth: async (group) => (await groupOf(group)).depth(),
    async declareGroup(group) {
      await writer.find(topic);
      await (await groupOf(group)).declare();
    },
    async deleteGroup(group) {
      await (await groupOf(group)).delete();
      const stores = storesByGroup.get(group);
      storesByGroup.delete(group);
      await stores?.lanes.deleted();
    },

    async close() {
      await consumer?.leave();
      await Promise.all([...storesByGroup.values()].map(({ lanes }) => lanes.close()));
      await Promise.all([writer.close(), cluster?.started?.then((open) => open.close())]);
    },
  };
}
