import { randomBytes } from 'node:crypto';
import { it } from 'vitest';
import { admin, commit, createTopic, write } from './admin.js';
import type { RawWriter } from '../stored-format.js';
import { busOn, lifeOfAGroup, proxyTo, uniqueName, until, type Server } from '../support.js';
import { transportFor } from '../transport-for.js';

const OFFSET_COMMIT = 8;
const OFFSET_FETCH = 9;
const NOT_COORDINATOR = 16;

export function limitTests(server: Server, raw: RawWriter) {
  it.for(['earliest', 'latest'])(
    'warns when retention has removed unread events, and reads the rest: %s',
    async (reset, t) => {
      const name = uniqueName();
      await createTopic(server, name, 1);
      const options = { group: name, driver: { 'auto.offset.reset': reset } };
      const { bus, transport, warnings, events, acknowledged } = busOn(
        t,
        transportFor(server.url, name, options),
      );
      await transport.declareGroup();
      await bus.publish('n', 0);
      await commit(server, name, [{ topic: name, partition: 0, offset: 1 }]);
      for (const n of [1, 2, 3]) await bus.publish('n', n);
      await admin(server, 'deleteRecords', [{ topic: name, partition: 0, offset: 3 }], {});
      await bus.start();
      await acknowledged(1);
      await until(() => warnings.length > 0);
      t.expect(events).toMatchObject([{ data: 3 }]);
      t.expect(warnings).toMatchObject([{ code: 'lost', message: t.expect.stringContaining('offset 1') }]);
    },
  );

  it.for(['parallel', 'queued'] as const)(
    'under auto.offset.reset=latest, skips only what came before the group: %s',
    async (mode, t) => {
      const name = uniqueName();
      const options = { group: name, redeliveryDelayMs: 10, driver: { 'auto.offset.reset': 'latest' } };
      const publisher = busOn(t, transportFor(server.url, name));
      const publish = (data: string) => publisher.bus.publish('n', data, { key: data });
      await publish('before the group');

      const first = busOn(t, transportFor(server.url, name, { ...options, maxDeliveries: 1 }));
      first.bus.on('n', () => Promise.reject(new Error('no')), { name: 'bill', mode });
      await first.bus.start();
      await publish('just after the start');
      await until(() => first.transport.stats().deadLettered === 1);
      await first.bus.shutdown();
      await first.transport.deadLetters.replay();
      await publish('between two processes');

      const second = busOn(t, transportFor(server.url, name, options));
      const runs: string[] = [];
      second.bus.on('n', ({ data }) => runs.push(data) === 1 && Promise.reject(new Error('not yet')), {
        name: 'bill',
        mode,
      });
      await second.bus.start();
      await until(() => runs.length === 3);
      t.expect([...new Set(runs)].toSorted()).toEqual(['between two processes', 'just after the start']);
    },
  );

  it('splits a dead letter that is over the size limit, and goes on', async (t) => {
    const name = uniqueName();
    await createTopic(server, `${name}.dead-letters.${name}`, 1, { 'max.message.bytes': '20000' });
    const options = { group: name, prefetch: 1 };
    const { bus, transport, acknowledged } = busOn(t, transportFor(server.url, name, options));
    const body = randomBytes(100_001);
    await raw.event(name, body);
    await bus.start();
    await bus.publish('next', 1);
    await acknowledged(2);
    const letters = await transport.deadLetters.list();
    t.expect(letters.map((letter) => body.equals(letter.body))).toEqual([true]);
    await transport.deadLetters.discard({ ids: [letters[0]!.id] });
    t.expect(await transport.deadLetters.count()).toBe(0);
  });

  it('makes a dead-letter topic that is compacted, so that no letter grows too old', async (t) => {
    const name = uniqueName();
    const { bus, transport, acknowledged } = busOn(t, transportFor(server.url, name, { group: name }));
    await raw.event(name, Buffer.from('not JSON'));
    bus.on('*', () => {});
    await bus.start();
    await acknowledged(1);
    t.expect(await transport.deadLetters.count()).toBe(1);
    // The driver cannot read a topic's settings. But only a compacted topic refuses a record with no key.
    const probe = transportFor(server.url, `${name}.dead-letters.${name}`, {});
    await t.expect(busOn(t, probe).bus.publish('keyless', 1)).rejects.toThrow(/validate record/);
  });

  it('after a batch is refused for its size, gives up only the event that is too large', async (t) => {
    const name = uniqueName();
    await createTopic(server, name, 1, { 'max.message.bytes': '20000' });
    const { bus } = busOn(t, transportFor(server.url, name, { driver: { 'linger.ms': 50 } }));
    const sizes = [5000, 5000, 30_000, 5000, 5000];
    const results = await Promise.allSettled(
      sizes.map((size) => bus.publish('n', 'x'.repeat(size), { key: 'key' })),
    );
    t.expect(results.map((result) => (result as any).reason?.code ?? 'sent')).toEqual(
      sizes.map((size) => (size > 20_000 ? 'refused' : 'sent')),
    );
  });

  it('works under group.protocol=consumer, and with a larger message.max.bytes', (t) => {
    const driver = {
      'group.protocol': 'consumer',
      'message.max.bytes': 10_000_000,
    };
    return lifeOfAGroup(t, server.url, uniqueName(), { driver });
  });

  it.for([{ acks: 1 }, { 'security.protocol': 'sasl_plaintext', 'sasl.mechanisms': 'PLAIN' }])(
    'refuses properties that do not fit together at once: %j',
    async (driver, t) => {
      const { bus } = busOn(t, transportFor(server.url, uniqueName(), { group: 'g', driver }));
      await t
        .expect(bus.start())
        .rejects.toMatchObject({ code: 'refused', message: t.expect.stringContaining('must be') });
    },
  );

  it('commits about once a second under steady traffic', async (t) => {
    const name = uniqueName();
    let commits = 0;
    const proxy = await proxyTo(t, server.url, (_reply, { api }) => api === OFFSET_COMMIT && commits++);
    const { bus, acknowledged } = busOn(
      t,
      transportFor(proxy.url, name, { group: name, driver: { 'fetch.wait.max.ms': 10 } }),
    );
    await bus.start();
    await bus.publish('n', 0, { key: 'key' });
    await acknowledged(1);
    const [before, began] = [commits, performance.now()];
    for (let n = 2; n <= 40; n++) await bus.publish('n', n, { key: 'key' }).then(() => acknowledged(n));
    t.expect(commits - before).toBeLessThanOrEqual(2 + (performance.now() - began) / 1000);
  });

  it("outlives a move of the group's coordinator while it asks for the commits", async (t) => {
    const name = uniqueName();
    let fetches = 0;
    const proxy = await proxyTo(t, server.url, (reply, { api }) => {
      // The group's error code is last, before two empty lists of tags.
      if (api === OFFSET_FETCH && ++fetches % 2 === 1) reply.writeInt16BE(NOT_COORDINATOR, reply.length - 4);
    });
    const { bus, acknowledged } = busOn(t, transportFor(proxy.url, name, { group: name }));
    await bus.start();
    await bus.publish('n', 1);
    await acknowledged(1);
    t.expect(fetches).toBeGreaterThanOrEqual(4);
  });

  it('lists dead letters whose last offset holds no record', async (t) => {
    const name = uniqueName();
    const letter = {
      topic: `${name}.dead-letters.g`,
      key: 'k',
      value: 'x',
      headers: { 'headgate-note': '{"id":"only"}' },
    };
    await write(server, [letter], { inTransactions: true });
    const { deadLetters } = transportFor(server.url, name, { group: 'g' });
    await until(async () => (await deadLetters.count()) > 0);
    t.expect(await deadLetters.list()).toMatchObject([{ id: 'only' }]);
  });

  it('deletes a group with its topics, but not while it has consumers, and spares a group of a similar name', async (t) => {
    const name = uniqueName();
    const [mine, other] = [name, `${name}.eu`].map((group) =>
      busOn(t, transportFor(server.url, name, { group })),
    );
    for (const { bus } of [mine!, other!]) bus.on('n', () => {}, { name: 'ledger', mode: 'queued' });
    await Promise.all([mine!.bus.start(), other!.bus.start()]);
    await raw.deadLetter(name, name, Buffer.from('x'), '');
    await mine!.bus.publish('n', 1);
    await Promise.all([mine!.acknowledged(1), other!.acknowledged(1), until(() => mine!.events.length > 0)]);
    await t.expect(mine!.transport.deleteGroup()).rejects.toMatchObject({ code: 'refused' });

    await mine!.bus.shutdown();
    await mine!.transport.deleteGroup();
    const left = async () =>
      (await admin(server, 'listTopics', {})).filter((topic: string) => topic.startsWith(`${name}.`));
    await until(async () => (await left()).length === 2);
    t.expect(await left()).toEqual(Array(2).fill(t.expect.stringContaining(`.lanes.${name}.eu.`)));
  });
}
