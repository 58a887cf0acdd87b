import { BehaviorSubject } from 'rxjs';
import { expect, it } from 'vitest';
import { never, rig } from '../../../test/support/core.js';
import { group, MINUTE } from '../../../test/transports/group.js';
import { exchangeOf, MemoryBroker } from '../../adapters/memory/broker.js';
import { connect } from '../../adapters/memory/connection.js';
import { assembleTransport } from '../create-transport.js';
import { faultsOf } from '../faults.js';
import { settingsFrom } from '../options.js';

it("two crashes do not make a key skip forward among its lane's repeats", async () => {
  const broker = new MemoryBroker();
  const runs: number[] = [];

  /** Runs a process until it can do no more, and then kills it. The broker gets only so many of its acknowledgements. */
  async function live({ acks = Infinity, isPaused = false, lastRun = Infinity }) {
    const limited = (messages: any[]) =>
      messages.map((message) => {
        const ack = message.ack.bind(message);
        return Object.assign(message, { ack: () => (acks-- > 0 ? ack() : never()) });
      });
    const adapter = {
      name: 'A broker that is slow to take acknowledgements',
      async connect(context: any) {
        const connection = connect(exchangeOf(broker), context);
        const consume = connection.consume.bind(connection);
        connection.consume = async (...args) => {
          const consumer = await consume(...args);
          const [receive, open] = [
            consumer.receive.bind(consumer),
            consumer.member!.open.bind(consumer.member),
          ];
          consumer.receive = (max) => receive(max).then(limited);
          consumer.member!.open = (...args) => {
            const reader = open(...args);
            return { close: () => reader.close(), take: (...args) => reader.take(...args).then(limited) };
          };
          return consumer;
        };
        return connection;
      },
    };
    const transport = assembleTransport(adapter, { ...settingsFrom('test', {}, {}), group: 'g' });
    const { bus, advance } = rig({ transport });
    const options = { name: 'ledger', mode: 'queued', pauseWhile: new BehaviorSubject(isPaused) } as const;
    bus.on('a', ({ data }) => (runs.length < lastRun ? runs.push(data) : never()), options);
    bus.on('a', () => {}, { name: 'audit' });
    await bus.start();
    if (isPaused && acks === 0) for (const n of [1, 2, 3]) await bus.publish('a', n, { key: 'k' });
    await advance(5000);
    faultsOf(transport).crash();
    await advance(1);
  }

  await live({ isPaused: true, acks: 0 });
  await live({ isPaused: true });
  // The lane now has 1 2 3 1 2 3. The acknowledgement of the first 3 is lost.
  await live({ acks: 2, lastRun: 4 });
  await live({});
  expect(runs).toEqual([1, 2, 3, 3, 1, 2, 3]);
});

it('a copy of a repeat is marked as one too, though it has come only once', async () => {
  const { start, broker, advance } = group();
  await (await start({ ledger: 'a' })).bus.shutdown();
  await start({ audit: 'a' });
  const { queue, lanes } = exchangeOf(broker).join('default');
  const body = new TextEncoder().encode('{"specversion":"1.0","id":"1","source":"s","type":"a"}');
  for (const note of ['{"version":1,"repeated":true}', '{"version":1}'])
    queue.add({ body, note }, undefined, 0);
  await advance(MINUTE);
  const copies = [...lanes.values()].flatMap((lane) => lane.take({}, 10));
  expect(copies.map(({ value }) => JSON.parse(value.message.note!).repeated)).toEqual([true, undefined]);
});
