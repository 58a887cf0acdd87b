import { once } from 'node:events';
import { connect } from 'node:net';
import { promisify } from 'node:util';
import { loadKafkaDriver } from '../servers/kafka.js';
import { until, type Server } from '../support.js';

export interface KafkaRecord {
  topic: string;
  partition?: number;
  key?: string | null;
  value: Uint8Array | string | null;
  headers?: Record<string, string>;
}

const call = (client: any, method: string, ...args: unknown[]): Promise<any> =>
  promisify(client[method]).apply(client, args);

async function withClient<T>(
  server: Server,
  kind: string,
  settings: object,
  work: (client: any) => Promise<T>,
) {
  const client = new (loadKafkaDriver()[kind])({
    'bootstrap.servers': new URL(server.url).host,
    ...settings,
  });
  await call(client, 'connect', { topic: '__consumer_offsets' });
  try {
    return await work(client);
  } finally {
    await (kind === 'Producer' ? call(client, 'disconnect', 60_000) : call(client, 'disconnect'));
  }
}

/** Calls a method of the driver's admin client. */
export const admin = (server: Server, method: string, ...args: unknown[]) =>
  withClient(server, 'Producer', {}, (client) =>
    call(loadKafkaDriver().AdminClient.createFrom(client), method, ...args),
  );

export const createTopic = (server: Server, topic: string, partitions = 4, config = {}) =>
  admin(server, 'createTopic', { topic, num_partitions: partitions, replication_factor: 1, config }, 60_000);

/** Writes with the driver alone, as another program would. */
export const write = (server: Server, records: KafkaRecord[], { inTransactions = false } = {}) => {
  const settings = {
    'enable.idempotence': true,
    ...(inTransactions && { 'transactional.id': records[0]!.topic }),
  };
  return withClient(server, 'Producer', settings, async (producer) => {
    if (inTransactions) await call(producer, 'initTransactions', 60_000);
    for (const { topic, partition = 0, key = null, value, headers = {} } of records) {
      const list = Object.entries(headers).map(([name, text]) => ({ [name]: text }));
      await until(async () => (await call(producer, 'getMetadata', { topic })).topics[0]?.partitions.length);
      if (inTransactions) await call(producer, 'beginTransaction');
      producer.produce(
        topic,
        partition,
        value === null ? null : Buffer.from(value),
        key,
        Date.now(),
        undefined,
        list,
      );
      if (inTransactions) await call(producer, 'commitTransaction', 60_000);
    }
  });
};

/** Waits for that many records from the start of a topic. */
export const read = (server: Server, topic: string, count: number) =>
  withClient(
    server,
    'KafkaConsumer',
    { 'group.id': topic, 'enable.auto.commit': false },
    async (consumer) => {
      const records: any[] = [];
      const { topics } = await call(consumer, 'getMetadata', { topic });
      const { partitions } = topics.find(({ name }: any) => name === topic);
      consumer.assign(partitions.map(({ id }: any) => ({ topic, partition: id, offset: 0 })));
      consumer.setDefaultConsumeTimeout(0);
      await until(async () => records.push(...(await call(consumer, 'consume', count))) >= count);
      return records;
    },
  );

export const commit = (server: Server, group: string, commits: object[]) =>
  withClient(server, 'KafkaConsumer', { 'group.id': group }, (consumer) =>
    call(consumer, 'commitCb', commits),
  );

const OPERATIONS = { Read: 3, Write: 4, Create: 5, Delete: 6, Describe: 8 };

/** A name that ends with `*` is a prefix. */
export type Right = [kind: 'topic' | 'group', name: string, ...operations: (keyof typeof OPERATIONS)[]];

/** Allows these to the user `app`. The driver cannot, so this is a CreateAcls request of version 1. */
export async function grant(server: Server, rights: Right[]) {
  const int16 = (n: number) => [n >> 8, n & 255];
  const int32 = (n: number) => [0, 0, ...int16(n)];
  const text = (value: string) => [...int16(value.length), ...Buffer.from(value)];
  const [CREATE_ACLS, TOPIC, GROUP, LITERAL, PREFIXED, ALLOW] = [30, 2, 3, 3, 4, 3];
  const acls = rights.flatMap(([kind, name, ...operations]) =>
    operations.map((operation) => [
      kind === 'topic' ? TOPIC : GROUP,
      ...text(name.replace('*', '')),
      name.endsWith('*') ? PREFIXED : LITERAL,
      ...text('User:app'),
      ...text('*'),
      OPERATIONS[operation],
      ALLOW,
    ]),
  );
  const request = [
    ...int16(CREATE_ACLS),
    ...int16(1),
    ...int32(1),
    ...text('test'),
    ...int32(acls.length),
    ...acls.flat(),
  ];
  const socket = connect(Number(new URL(server.url).port), '127.0.0.1');
  socket.write(Buffer.from([...int32(request.length), ...request]));
  const [reply] = await once(socket, 'data');
  socket.destroy();
  // After the size, the request's number, a pause and a count comes the first result's error code.
  if (reply.readInt16BE(16) !== 0) throw new Error(`CreateAcls failed with code ${reply.readInt16BE(16)}`);
  // The broker applies changes in order, so it has the rights once it has this topic.
  await write(server, [{ topic: `${rights[0]![1]}-granted`, value: '' }]);
}
