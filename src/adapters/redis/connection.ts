import type { Connection, ConnectionContext } from '../../broker/adapter.js';
import { Changes } from './changes.js';
import { keepAsking, openClient, type Config } from './client.js';
import { StreamConsumer } from './consumer.js';
import { deadLetterStream } from './dead-letters.js';
import { Group } from './group.js';
import { Lease } from './lease.js';
import { Writer } from './writer.js';

export async function connect(config: Config, context: ConnectionContext): Promise<Connection> {
  const client = await openClient(config, context);
  keepAsking(client, context.signal);
  const writer = new Writer(client, config, context);
  const groups = new Map<string, { group: Group; changes: Changes }>();
  let leave: (() => Promise<void>) | undefined;

  /** What a member adds to a lane must keep its order with the rest of what that member does. */
  function named(name: string): { group: Group; changes: Changes } {
    if (!groups.has(name)) {
      const group = new Group(client, config.stream, name);
      groups.set(name, { group, changes: new Changes(group) });
    }
    return groups.get(name)!;
  }

  return {
    send: ({ body }) => writer.append(body),

    async consume(name, _prefetch, { changed }) {
      const { group, changes } = named(name);
      const reader = await openClient(config, context);
      await writer.stateTrim();
      await group.declare();
      const lease = new Lease(config, context, group);
      await lease.begin();
      const consumer = new StreamConsumer({ context, changed, reader, group, changes, lease });
      leave = async (): Promise<void> => {
        await consumer.finish();
        await lease.leave();
      };
      return consumer;
    },

    lanes(name) {
      const { group, changes } = named(name);
      return {
        read: () => group.read(),
        // Replicas get writes in order, so one that has confirmed a later event has the record too.
        save: (record) => group.save(record),
        add: (lane, message) => changes.add(lane, message),
        depth: (lane) => group.laneDepth(lane),
        remove: (lane) => group.removeLane(lane),
      };
    },

    deadLetters: (name) => deadLetterStream(named(name).group),
    depth: (name) => named(name).group.depth(),
    declareGroup: (name) => named(name).group.declare(),
    deleteGroup: (name) => named(name).group.delete(),

    close: async () => leave?.(),
  };
}
