import {
  createTransport,
  type ConnectionContext,
  type IncomingMessage,
  type StoredLetter,
  type TransportOptions,
} from '../../src/broker/index.js';
import type { BusOptions } from '../../src/bus/index.js';
import { never, rig, settle } from '../support/core.js';

/** A bus on a virtual clock, over an adapter that does only what the test tells it to. */
export function scripted(options: TransportOptions = {}, busOptions: BusOptions = {}) {
  const broker = {
    /** While one is set, that step fails with it. */
    errors: {} as { connect?: Error; consume?: Error; deadLetter?: Error },
    contexts: [] as ConnectionContext[],
    sends: [] as { data: unknown; confirm: () => void; fail: (error: unknown) => void }[],
    letters: [] as StoredLetter[],
    acks: [] as unknown[],
    /** The `max` of each `receive`. */
    asked: [] as number[],
    hand: (_messages: IncomingMessage[]) => {},
    close: async () => {},
  };
  const transport = createTransport(
    {
      name: 'Scripted',
      secrets: ['s3cret'],
      async connect(context) {
        broker.contexts.push(context);
        if (broker.errors.connect) throw broker.errors.connect;
        return {
          send: ({ body }) =>
            new Promise((confirm, fail) => broker.sends.push({ data: JSON.parse(body).data, confirm, fail })),
          async consume() {
            if (broker.errors.consume) throw broker.errors.consume;
            return {
              receive(max) {
                broker.asked.push(max);
                return new Promise((resolve) => (broker.hand = resolve));
              },
            };
          },
          deadLetters: () => ({
            async add(letter) {
              if (broker.errors.deadLetter) throw broker.errors.deadLetter;
              broker.letters.push(letter);
            },
            read: () => ({ [Symbol.asyncIterator]: () => ({ next: never as never }) }),
          }),
          close: () => broker.close(),
        };
      },
    },
    { group: 'g', ...options },
  );
  const states: string[] = [];
  transport.state$.subscribe(({ status }) => states.at(-1) !== status && states.push(status));

  /** Hands the bus a message for each item of data. */
  function deliver(...items: unknown[]) {
    broker.hand(
      items.map((data) => ({
        body: new TextEncoder().encode(
          JSON.stringify({ specversion: '1.0', id: 'x', source: 's', type: 't', data }),
        ),
        attempt: 1,
        ack: () => void broker.acks.push(data),
      })),
    );
    return settle();
  }
  const lose = () => broker.contexts.at(-1)!.lost(new Error('reset'));
  return { ...rig({ transport, ...busOptions }), transport, broker, states, deliver, lose };
}
