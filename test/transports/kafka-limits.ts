import { randomBytes } from 'node:crypto';
import { it, vi } from 'vitest';
import { loadKafkaDriver } from './servers/kafka.js';
import type { RawWriter } from './stored-format.js';
import { busOn, lifeOfAGroup, proxyTo, uniqueName, until, type Server } from './support.js';
import { transportFor } from './transport-for.js';

/** Makes the broker's replies say that it has never heard of the topic. */
const hide = (topic: string) => (reply: Buffer) => {
  for (let at; (at = reply.indexOf(topic)) >= 0;) reply.write('X', at);
};

const Api = { produce: 0, listOffsets: 2, offsetCommit: 8 };

export function limitTests(server: Server, raw: RawWriter) {
  it('warns when retention has removed events that the group had not read', async (t) => {
    const name = uniqueName();
    const { bus, transport, warnings } = busOn(t, transportFor(server.url, name, { group: name }));
    await transport.declareGroup();
    // The mock cluster keeps 5 MB of each partition.
    for (let n = 0; n < 8; n++) await bus.publish('n', 'x'.repeat(900_000), { key: 'key' });
    await bus.start();
    await until(() => warnings.length > 0);
    t.expect(warnings).toMatchObject([{ code: 'lost', message: t.expect.stringContaining('offset 0') }]);
  });

  it('splits a dead letter that is over the size limit, and goes on', async (t) => {
    const name = uniqueName();
    const options = { group: name, prefetch: 1, driver: { 'message.max.bytes': 20_000 } };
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

  it('after a batch is refused for its size, gives up only the event that is too large', async (t) => {
    const name = uniqueName();
    const MESSAGE_TOO_LARGE = 10;
    let refusals = 0;
    const proxy = await proxyTo(t, server.url, (reply, request) => {
      if (request.api !== Api.produce || request.size < 20_000) return;
      refusals++;
      // The reply has the topic, a count of one partition, the partition, and then its error code.
      reply.writeInt16BE(MESSAGE_TOO_LARGE, reply.indexOf(name) + name.length + 5);
    });
    const { bus } = busOn(t, transportFor(proxy.url, name, { driver: { 'linger.ms': 50 } }));
    const sizes = [5000, 5000, 30_000, 5000, 5000];
    const results = await Promise.allSettled(
      sizes.map((size) => bus.publish('n', 'x'.repeat(size), { key: 'key' })),
    );
    t.expect(results.map((result) => (result as any).reason?.code ?? 'sent')).toEqual(
      sizes.map((size) => (size > 20_000 ? 'refused' : 'sent')),
    );
    t.expect(refusals).toBe(2);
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

  it('names a missing topic as the reason why a publish fails', async (t) => {
    const name = uniqueName();
    const proxy = await proxyTo(t, server.url, hide(name));
    const { bus } = busOn(t, transportFor(proxy.url, name));
    await t.expect(bus.publish('n', 1)).rejects.toThrow(`the topic '${name}' does not exist`);
  });

  it('without its retry topic, has a depth from the start, and spends the pause in the process', async (t) => {
    const name = uniqueName();
    const proxy = await proxyTo(t, server.url, hide('retries'));
    const { bus, transport, warnings, acknowledged } = busOn(
      t,
      transportFor(proxy.url, name, { group: name, redeliveryDelayMs: 10 }),
    );
    let runs = 0;
    bus.on('n', () => ++runs === 1 && Promise.reject(new Error('not yet')));
    await bus.start();
    t.expect(await transport.depth()).toEqual({ waiting: 0, retrying: 0, deadLetters: 0 });
    await bus.publish('n', 1);
    await acknowledged(1);
    t.expect([runs, ...warnings.map(({ code }) => code)]).toEqual([2, 'pause-in-process']);
  });

  it('commits about once a second under steady traffic', async (t) => {
    const name = uniqueName();
    let commits = 0;
    const proxy = await proxyTo(t, server.url, (_reply, { api }) => api === Api.offsetCommit && commits++);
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

  it('lists dead letters whose last offset holds no record', async (t) => {
    const name = uniqueName();
    const topic = `${name}.dead-letters.g`;
    await raw.deadLetter(name, 'g', Buffer.from('x'), '{"id":"only"}');
    let raised = false;
    const proxy = await proxyTo(t, server.url, (reply, { api }) => {
      // After the topic come a count, the partition, an error code, a timestamp and the offset.
      const at = reply.indexOf(topic) + topic.length + 15;
      if (api !== Api.listOffsets || !reply.includes(topic) || reply.readBigInt64BE(at) !== 1n) return;
      reply.writeBigInt64BE(2n, at);
      raised = true;
    });
    const letters = await transportFor(proxy.url, name, { group: 'g' }).deadLetters.list();
    t.expect([raised, ...letters.map(({ id }) => id)]).toEqual([true, 'only']);
  });

  it('deletes a group and its two topics through the admin client', async (t) => {
    // The mock cluster does not answer these requests, so only what is asked of the driver is checked.
    const asked: string[] = [];
    const spy = vi.spyOn(loadKafkaDriver().AdminClient, 'createFrom').mockReturnValue({
      deleteGroups: (groups: string[], _options: object, done: Function) =>
        done(null, [{ count: asked.push(...groups) }]),
      deleteTopic: (topic: string, _timeout: number, done: Function) => done(null, asked.push(topic)),
      disconnect() {},
    });
    t.onTestFinished(() => spy.mockRestore());
    const name = uniqueName();
    await raw.event(`${name}.retries.g`, Buffer.from('x'));
    await raw.deadLetter(name, 'g', Buffer.from('x'), '');
    await transportFor(server.url, name, { group: 'g' }).deleteGroup();
    t.expect(asked).toEqual(['g', 'g.retries', `${name}.retries.g`, `${name}.dead-letters.g`]);
  });
}
