import type { Connection, ConnectionContext } from '../../broker/adapter.js';
import { keepAsking, openClient, type Config } from './client.js';
import { StreamConsumer } from './consumer.js';
import { deadLetterStream } from './dead-letters.js';
import { Group } from './group.js';
import { Retries } from './retries.js';
import { Writer } from './writer.js';

export async function connect(config: Config, context: ConnectionContext): Promise<Connection> {
  const client = await openClient(config, context);
  keepAsking(client, context.signal);
  const writer = new Writer(client, config, context);
  const groupNamed = (name: string): Group => new Group(client, config.stream, name);
  let consumer: StreamConsumer | undefined;
  let retries: Retries | undefined;

  return {
    send: ({ body, onlyFor }) =>
      onlyFor === undefined ? writer.append(body) : writer.add({ body: Buffer.from(body), onlyFor }),

    async consume(name, prefetch) {
      // A blocking read holds its socket, so it gets its own.
      const reader = await openClient(config, context);
      const group = groupNamed(name);
      retries = new Retries(group);
      consumer = new StreamConsumer({ config, context, reader, group, retries, prefetch });
      await consumer.join();
      return consumer;
    },

    // With no pause to spend it goes in the stream, where version 0.1 finds it too.
    postpone: (name, message, delayMs) =>
      delayMs === 0
        ? writer.add({ ...message, onlyFor: name })
        : (retries ?? new Retries(groupNamed(name))).add(message, delayMs),

    deadLetters: (name) => deadLetterStream(groupNamed(name)),
    depth: (name) => groupNamed(name).depth(),
    declareGroup: (name) => groupNamed(name).declare(),
    deleteGroup: (name) => groupNamed(name).delete(),

    close: async () => consumer?.leave(),
  };
}
