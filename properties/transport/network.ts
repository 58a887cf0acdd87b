import type { Consumer, IncomingMessage, RawMessage, Transport } from 'headgate/transport';
/* oxlint-disable no-restricted-imports -- A delay must go beneath the shared rules, and no entry point offers the bare connection. */
import { exchangeOf } from '../../src/adapters/memory/broker.js';
import { connect } from '../../src/adapters/memory/connection.js';
/* oxlint-enable no-restricted-imports */
import type { World } from './world.js';

export interface NetworkWatcher {
  readonly name: string;
  /** Returns what is called when the process acknowledges that message. */
  received(event: number, isForAll: boolean): () => void;
}

const eventIn = ({ body }: RawMessage) =>
  (JSON.parse(new TextDecoder().decode(body)) as { data: number }).data;
const NEVER = new Promise<never>(() => {});

/** The memory broker behind a network. Calls take time and overtake each other, and a cut loses either way. */
export function overNetwork(world: World, watcher: NetworkWatcher): Transport & { rebalance(): void } {
  const { broker, transport: limits } = world.system;
  let rebalance = () => {};
  let postponed = 0;

  return {
    name: 'The memory broker',
    rebalance: () => rebalance(),
    async connect(context) {
      const { signal } = context;
      const inner = connect(exchangeOf(world.broker), context);
      const out = new Set<IncomingMessage>();
      let sends = Promise.resolve();
      let isClosed = false;
      signal.addEventListener('abort', () => (world.isCalm &&= isClosed || out.size === 0));

      async function call<T>(what: string, work: () => T | Promise<T>): Promise<T> {
        await world.travel();
        if (!signal.aborted) world.step(`${watcher.name} asks: ${what}`);
        if (signal.aborted) return NEVER.then();
        const result = await work();
        await world.travel();
        if (!signal.aborted) world.step(`${watcher.name} hears: ${what}`);
        return result;
      }

      function carry(message: IncomingMessage): IncomingMessage {
        const event = eventIn(message);
        const acknowledged = watcher.received(event, !message.note?.includes('"listener":'));
        const answer = async (how: 'ack' | 'release') => {
          await call(`${how} ${event}`, () => message[how]!());
          out.delete(carried);
        };
        const carried: IncomingMessage = {
          ...message,
          ack: () => (acknowledged(), answer('ack')),
          release: broker.releases ? () => answer('release') : undefined,
        };
        out.add(carried);
        world.note(`${watcher.name} gets ${event}, attempt ${message.attempt} ${message.note ?? ''}`);
        if (out.size > limits.prefetch + limits.maxHeld)
          world.complaints.push(`${out.size} messages are out`);
        return carried;
      }

      const through = (consumer: Consumer): Consumer => ({
        acksInOrder: broker.acksInOrder,
        stop: () => consumer.stop!(),
        async receive(max) {
          const messages = await consumer.receive(max);
          return (await call('receive', () => messages)).map(carry);
        },
        suspects: {
          raise: (id) => call('raise', () => consumer.suspects!.raise(id)),
          clear: (id) => call('clear', () => consumer.suspects!.clear(id)),
        },
      });

      return {
        ...inner,
        send: (message) => (sends = sends.then(() => call('send', () => inner.send(message)))),
        async consume(group, prefetch, consumerContext) {
          // A broker that recalls messages also takes them back.
          if (broker.releases) rebalance = () => consumerContext!.recall(out);
          return through(await call('consume', () => inner.consume(group, prefetch)));
        },
        deadLetters: (group) => ({
          ...inner.deadLetters(group),
          add: (letter) => call(`dead letter ${eventIn(letter)}`, () => inner.deadLetters(group).add(letter)),
        }),
        postpone:
          broker.postpone === 'absent'
            ? undefined
            : (group, message, delayMs) =>
                call(`postpone ${eventIn(message)} ${message.note}`, () => {
                  if (broker.postpone === 'flaky' && postponed++ % 2 === 0) throw new Error('busy');
                  return inner.postpone!(group, message, delayMs);
                }),
        close: () => call('close', () => void (isClosed = true)),
      };
    },
  };
}
