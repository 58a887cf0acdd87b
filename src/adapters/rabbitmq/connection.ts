import type { ChannelModel } from 'amqplib';
import type { Connection, ConnectionContext, Lanes } from '../../broker/adapter.js';
import { Queues } from './amqp/queues.js';
import { Sender } from './amqp/sender.js';
import { closeSocket, openSocket, watch, type Config } from './amqp/socket.js';
import { fanout } from './fanout.js';
import { deadLetterQueue } from './group/dead-letters.js';
import { Group } from './group/group.js';
import { lanesOf } from './group/lanes.js';
import { GroupConsumer } from './reading/consumer.js';
import { Membership } from './reading/membership.js';
import { Topology } from './topology.js';

/** Each connection declares all that it uses, so reconnecting restores the topology. */
export async function connect(config: Config, context: ConnectionContext): Promise<Connection> {
  const { exchange } = config;
  const publishing = await openSocket(config, context);
  const sending = watch(await publishing.createConfirmChannel(), context);
  await sending.assertExchange(exchange, 'fanout', { durable: true });
  let reading: Promise<ChannelModel> | undefined;
  const queues = new Queues({ publishing, reading: () => (reading ??= openSocket(config, context)) }, config);
  const groups = new Map<string, { group: Group; lanes: Lanes }>();
  let consumer: GroupConsumer | undefined;

  function named(name: string): { group: Group; lanes: Lanes } {
    let found = groups.get(name);
    if (!found) {
      const group = new Group(queues, new Topology(exchange, name), context);
      groups.set(name, (found = { group, lanes: lanesOf(group) }));
    }
    return found;
  }

  return {
    send: fanout(new Sender(sending, config.learned), exchange),

    async consume(name, prefetch, consumerContext) {
      const { group } = named(name);
      const [, log] = await Promise.all([group.declare(), group.log()]);
      const membership = new Membership(group, log, await group.inbox(), config.maxHoldMs);
      await membership.join();
      return (consumer = new GroupConsumer(membership, prefetch, consumerContext));
    },

    lanes: (name) => named(name).lanes,
    deadLetters: (name) => deadLetterQueue(named(name).group),
    depth: (name) => named(name).group.depth(),
    declareGroup: (name) => named(name).group.declare(),
    deleteGroup: (name) => named(name).group.delete(),

    async close() {
      // The channels go first: closing a connection does not wait for its channels' acks to be written.
      await consumer?.close();
      await Promise.all([reading?.then(closeSocket), queues.unlessBlocked(closeSocket(publishing))]);
    },
  };
}
