import type { Channel, ChannelModel } from 'amqplib';
import type { Connection, ConnectionContext } from '../../broker/adapter.js';
import { consumeQueue } from './consumer.js';
import { deadLetterQueue } from './dead-letters.js';
import { fanout } from './fanout.js';
import { Group } from './group.js';
import { Queues } from './queues.js';
import { Sender } from './sender.js';
import { closeSocket, openSocket, watch, type Config } from './socket.js';
import { Topology } from './topology.js';

/** Each connection declares all that it uses, so reconnecting restores the topology. */
export async function connect(config: Config, context: ConnectionContext): Promise<Connection> {
  const { exchange } = config;
  const socket = await openSocket(config, context);
  const sending = watch(await socket.createConfirmChannel(), context);
  await sending.assertExchange(exchange, 'fanout', { durable: true });
  const toAll = fanout(new Sender(sending, config.learned), exchange);
  const queues = new Queues(socket, config);
  const groupNamed = (name: string): Group => new Group(queues, new Topology(exchange, name));
  let consuming: { socket: ChannelModel; channel: Channel } | undefined;

  return {
    send: (message) =>
      message.onlyFor === undefined
        ? toAll(message)
        : queues.send(new Topology(exchange, message.onlyFor).events, { body: Buffer.from(message.body) }),

    async consume(name, widest, consumerContext) {
      // A broker that is short of memory stops reading from publishers. Acks must still get through.
      const own = await openSocket(config, context);
      const channel = watch(await own.createChannel(), context);
      consuming = { socket: own, channel };
      const group = groupNamed(name);
      await new Group(new Queues(own, config), group.topology).declare();
      return consumeQueue(
        channel,
        group,
        { initial: consumerContext?.initialPrefetch ?? widest, widest },
        context,
      );
    },

    postpone: (name, message, delayMs) => groupNamed(name).postpone(message, delayMs),
    deadLetters: (name) => deadLetterQueue(groupNamed(name)),
    depth: (name) => groupNamed(name).depth(),
    declareGroup: (name) => groupNamed(name).declare(),
    deleteGroup: (name) => groupNamed(name).delete(),

    async close() {
      // The channel goes first: closing a connection does not wait for its channels' acks to be written.
      await consuming?.channel.close();
      await Promise.all([consuming && closeSocket(consuming.socket), closeSocket(socket)]);
    },
  };
}
