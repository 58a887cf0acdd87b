import { noop } from 'rxjs';
import type { Connection, ConnectionContext, OutgoingMessage } from '../../../broker/adapter.js';
import { RefusedError } from '../../../broker/errors.js';
import { Batches } from './batches.js';
import { GroupConsumer } from './consumer.js';
import { Database, NO_LINE, QUEUE } from './database.js';
import { deadLettersOf } from './dead-letters.js';
import { Group } from './group.js';
import { notify } from './notices.js';
import { append, declareGroup, getGroup, recipients, removeGroup } from './rows.js';

/** @param ownGroup A group that must get what this connection sends, even if it has never started. */
export async function connect(
  name: string,
  ownGroup: string | undefined,
  context: ConnectionContext,
): Promise<Connection> {
  const database = await Database.open(name, context);
  const encoder = new TextEncoder();
  const groups = new Map<string, Group>();
  let consumer: GroupConsumer | undefined;
  context.signal.addEventListener('abort', () => void consumer?.leave().catch(noop));

  function groupOf(group: string): Group {
    if (!groups.has(group)) groups.set(group, new Group(database, group));
    return groups.get(group)!;
  }

  const sends = new Batches(async (messages: OutgoingMessage[]) => {
    const added = messages.map(({ body, key }) => ({
      lane: QUEUE,
      line: key ?? NO_LINE,
      message: { body: encoder.encode(body), key },
    }));
    await database.write(async (tx) => {
      for (const group of await recipients(tx, ownGroup)) await append(tx, group, added);
      notify(name, { lane: QUEUE });
    });
  });

  return {
    send: (message) => sends.add(message),
    async consume(group, _prefetch, consumerContext) {
      consumer = new GroupConsumer(groupOf(group), consumerContext, context.lost);
      await consumer.join();
      return consumer;
    },
    deadLetters: (group) => deadLettersOf(database, group),
    lanes: groupOf,
    async depth(group) {
      await database.read((tx) => getGroup(tx, group));
      return {
        ...(await groupOf(group).depth(QUEUE)),
        deadLetters: await deadLettersOf(database, group).count(),
      };
    },
    declareGroup: (group) => database.write((tx) => declareGroup(tx, group)),
    deleteGroup(group) {
      const { locks } = groupOf(group);
      return locks.inTurn(async () => {
        if ((await locks.census()).members.length > 0)
          throw new RefusedError(`the group '${group}' has a consumer`);
        await database.write((tx) => removeGroup(tx, group));
      });
    },
    async close() {
      await Promise.all([sends.idle, ...[...groups.values()].map(({ additions }) => additions.idle)]);
      await consumer?.close();
    },
  };
}
