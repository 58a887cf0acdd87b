import type {
  Connection,
  ConnectionContext,
  Consumer,
  IncomingMessage,
  Lanes,
  Member,
  RawMessage,
  Transport,
} from 'headgate/transport';
/* oxlint-disable no-restricted-imports -- A delay must go beneath the shared rules, and no entry point offers the bare connection. */
import { exchangeOf } from '../../src/adapters/memory/broker.js';
import { connect } from '../../src/adapters/memory/connection.js';
/* oxlint-enable no-restricted-imports */
import type { World } from './world.js';

export const GROUP = 'group';

export interface NetworkWatcher {
  readonly name: string;
  /** The process gets or acknowledges a message of the group's queue. */
  receives(event: number): void;
  acknowledges(event: number): void;
}

interface Network extends Transport {
  rebalance(): void;
  /** The open connection on which the process has a message of this event out, if there is one. */
  connectionWith(event: number): object | undefined;
}

const eventIn = ({ body }: RawMessage) =>
  (JSON.parse(new TextDecoder().decode(body)) as { data: number }).data;

/** The memory broker, with the kind of lanes that the system asks for. */
function connectTo(world: World, context: ConnectionContext): Connection {
  const exchange = exchangeOf(world.broker);
  const inner = connect(exchange, context);
  const { lanes } = world.system.broker;
  if (lanes !== 'follows') return lanes === 'none' ? { ...inner, lanes: undefined } : inner;
  return {
    ...inner,
    lanes: (group) => ({ ...inner.lanes!(group), follows: true }),
    async send({ body: text, key }) {
      const [group, body, now] = [exchange.join(GROUP), new TextEncoder().encode(text), world.clock.now()];
      const copiedTo = group.record?.ordered ?? [];
      for (const lane of copiedTo) group.lane(lane).add({ body, key }, key, now);
      group.queue.add({ body, key, headers: { copiedTo: copiedTo.join() } }, undefined, now);
    },
  };
}

export const direct = (world: World): Transport => ({
  name: 'The memory broker',
  connect: async (context) => connectTo(world, context),
});

/** That broker behind a network. Calls take time and overtake each other where they may, and a cut loses either way. */
export function overNetwork(world: World, watcher: NetworkWatcher): Network {
  const { broker } = world.system;
  const releases = broker.releases || broker.lanes !== 'none';
  let rebalance = () => {};
  let connectionWith: Network['connectionWith'] = () => undefined;

  return {
    name: 'The memory broker',
    rebalance: () => rebalance(),
    connectionWith: (event) => connectionWith(event),
    async connect(context) {
      const { signal } = context;
      const inner = connectTo(world, context);
      const out = new Set<IncomingMessage>();
      /** As on Kafka, no lane is read while messages that were recalled are out. */
      const recalled = new Set<IncomingMessage>();
      const wakeReaders = new Set<() => void>();
      const latest = new Map<string, Promise<unknown>>();
      let rebalances = 0;
      let isClosed = false;
      connectionWith = (event) =>
        !signal.aborted && [...out].some((message) => eventIn(message) === event) ? signal : undefined;
      signal.addEventListener('abort', () => (world.isCalm &&= isClosed || out.size === 0));

      /** Calls with the same `order` reach the broker, and are answered, in the order in which they were made. */
      async function call<T>(what: string, work: () => T | Promise<T>, order?: string): Promise<T> {
        const inTurn = (way: string) => {
          const arrived = Promise.all([order && latest.get(way + order), world.travel()]);
          if (order) latest.set(way + order, arrived);
          return arrived;
        };
        await inTurn('there');
        if (!signal.aborted) world.step(`${watcher.name} asks: ${what}`);
        if (signal.aborted) return new Promise(() => {});
        const [result] = await Promise.all([work(), inTurn('back')]);
        if (!signal.aborted) world.step(`${watcher.name} hears: ${what}`);
        return result;
      }

      function carry(message: IncomingMessage, lane?: string): IncomingMessage {
        const event = eventIn(message);
        const isOfQueue = lane === undefined || message.note === undefined;
        if (isOfQueue) watcher.receives(event);
        const answer = async (how: 'ack' | 'release') => {
          if (how === 'ack' && isOfQueue) watcher.acknowledges(event);
          await call(`${how} ${event} ${lane ?? ''}`, () => message[how]!(), `answers ${message.key}`);
          out.delete(carried);
          if (recalled.delete(carried) && recalled.size === 0) for (const wake of wakeReaders) wake();
        };
        const annotate = (note: string) => {
          world.reached.add('annotate');
          return call(`annotate ${event} ${note}`, () => message.annotate!(note), `answers ${message.key}`);
        };
        const carried: IncomingMessage = {
          ...message,
          ...(broker.lanes === 'follows' && {
            behind: undefined,
            copiedTo: lane ? [] : message.headers?.copiedTo?.split(','),
          }),
          ack: () => answer('ack'),
          release: releases ? () => answer('release') : undefined,
          annotate: broker.lanes === 'claims' ? annotate : undefined,
        };
        out.add(carried);
        world.note(
          `${watcher.name} gets ${event} ${lane ?? ''}, attempt ${message.attempt} ${message.note ?? ''}`,
        );
        return carried;
      }

      const lanesThrough = (lanes: Lanes): Lanes => ({
        ...lanes,
        read: () => call('read', () => lanes.read()),
        save: (record) => call(`save ${record.text}`, () => lanes.save(record)),
        add(lane, message) {
          world.reached.add('add');
          return call(`add ${eventIn(message)} to ${lane}`, () => lanes.add(lane, message), 'lanes');
        },
      });

      const memberThrough = (member: Member): Member => ({
        announce: (text) => call('announce', () => member.announce(text)),
        open(lane, ready) {
          const reader = member.open(lane, ready);
          const wake = () => ready();
          wakeReaders.add(wake);
          return {
            async take(max, except) {
              const before = rebalances;
              const messages = await call(`take ${lane}`, () =>
                recalled.size > 0 ? [] : reader.take(max, except),
              );
              if (rebalances === before) return messages.map((message) => carry(message, lane));
              // What was on its way goes back too.
              await Promise.all(messages.map(async (message) => message.release!()));
              wake();
              return [];
            },
            close: () => (wakeReaders.delete(wake), reader.close()),
          };
        },
        ...(broker.lanes === 'claims' && {
          async hold(lane, message) {
            world.reached.add('hold');
            return carry(
              await call(`hold ${eventIn(message)} in ${lane}`, () => member.hold!(lane, message), 'lanes'),
              lane,
            );
          },
        }),
      });

      const through = (consumer: Consumer): Consumer => ({
        stop: () => consumer.stop!(),
        async receive(max) {
          const messages = await consumer.receive(max);
          return (await call('receive', () => messages)).map((message) => carry(message));
        },
        member: inner.lanes && memberThrough(consumer.member!),
        suspects: {
          raise: (id) => call('raise', () => consumer.suspects!.raise(id)),
          clear: (id) => call('clear', () => consumer.suspects!.clear(id)),
        },
      });

      return {
        ...inner,
        send: (message) => call('send', () => inner.send(message), 'sends'),
        async consume(group, prefetch, consumerContext) {
          // A broker that recalls messages also takes them back. It does not give a key to one process at a time.
          if (releases && broker.lanes !== 'claims') {
            rebalance = () => {
              rebalances++;
              for (const message of out) recalled.add(message);
              consumerContext.recall(out);
            };
          }
          const changed = inner.lanes ? consumerContext.changed : () => {};
          return through(
            await call('consume', () => inner.consume(group, prefetch, { ...consumerContext, changed })),
          );
        },
        lanes: inner.lanes && ((group) => lanesThrough(inner.lanes!(group))),
        deadLetters: (group) => ({
          ...inner.deadLetters(group),
          add: (letter) =>
            call(`dead letter ${eventIn(letter)}`, () => {
              const { listener } = JSON.parse(letter.note) as { listener?: { name: string } };
              for (const index of world.system.listeners.keys()) {
                if (!listener || parseInt(listener.name.slice(1), 10) === index)
                  world.fate(eventIn(letter), index).isDead = true;
              }
              return inner.deadLetters(group).add(letter);
            }),
        }),
        close: () => call('close', () => void (isClosed = true)),
      };
    },
  };
}
