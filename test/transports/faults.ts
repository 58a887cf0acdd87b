import { inspect } from 'node:util';
import { it } from 'vitest';
import { latch, never } from '../support/core.js';
import type { RawWriter } from './stored-format.js';
import { busOn, proxyTo, uniqueName, until, type Server } from './support.js';
import { transportFor } from './transport-for.js';

/** The faults that every broker must come through. */
export function faultTests(server: Server, raw: RawWriter) {
  it('a message comes again if the connection drops mid-handler, and the old ack is void', async (t) => {
    const proxy = await proxyTo(t, server.url);
    const name = uniqueName();
    const first = busOn(t, transportFor(proxy.url, name, { group: name }));
    const oldRun = latch();
    const runs: string[] = [];
    // A `queued` handler is given up with its connection. Any other would go on for the message that comes back.
    const options = { name: 'job', mode: 'queued' } as const;
    first.bus.on('*', ({ id }) => (runs.push(id) === 1 ? oldRun.opened : never()), options);
    await first.bus.start();
    await first.bus.publish('job', 1, { id: 'only', key: 'key' });
    await until(() => runs.length === 1);

    proxy.fail();
    await until(() => first.states.at(-1) === 'reconnecting');
    proxy.restore();
    await until(() => first.transport.stats().unacknowledged > 0);
    oldRun.open();
    await until(() => runs.length === 2);
    t.expect(first.states).toEqual(['idle', 'connecting', 'connected', 'reconnecting', 'connected']);

    // Had the old ack reached the new connection, the broker would now have nothing to give.
    await first.bus.shutdown({ timeoutMs: 0 });
    const second = busOn(t, transportFor(server.url, name, { group: name }));
    second.bus.on('*', ({ id }) => runs.push(id), options);
    await second.bus.start();
    await until(() => runs.length >= 3);
    t.expect(runs.slice(0, 3)).toEqual(['only', 'only', 'only']);
  });

  it('while the broker is down an awaited publish fails, and a background one waits for it', async (t) => {
    const proxy = await proxyTo(t, server.url);
    const name = uniqueName();
    const consumer = busOn(t, transportFor(server.url, name, { group: name }));
    await consumer.bus.start();
    const { bus, transport, states, warnings } = busOn(
      t,
      transportFor(proxy.url, name, { sendTimeoutMs: 300 }),
    );
    await bus.publish('before', 0, { background: true });
    await bus.idle();

    proxy.fail();
    await until(() => states.at(-1) === 'reconnecting');
    await bus.publish('background', 1, { background: true });
    await t
      .expect(bus.publish('awaited', 2))
      .rejects.toMatchObject({ name: 'TransportError', code: 'timeout' });
    t.expect(bus.stats().backlog).toBe(1);
    proxy.restore();
    await bus.idle();
    await consumer.acknowledged(2);
    t.expect(new Set(consumer.events.map(({ topic }) => topic))).toEqual(new Set(['background', 'before']));
    t.expect(transport.stats()).toMatchObject({ sent: 2, unsent: 1 });
    t.expect(warnings.map(({ code }) => code)).toContain('disconnected');
  });

  it('a broker that goes silent holds up neither a publish nor a shutdown', async (t) => {
    const proxy = await proxyTo(t, server.url);
    const name = uniqueName();
    const { bus, warnings, states } = busOn(
      t,
      transportFor(proxy.url, name, { group: name, sendTimeoutMs: 300 }),
    );
    await bus.start();
    proxy.silence();
    await bus.publish('background', 1, { background: true });
    await t.expect(bus.publish('awaited', 2)).rejects.toMatchObject({ code: 'timeout' });
    t.expect(await bus.shutdown({ timeoutMs: 0 })).toMatchObject({ drained: false });
    t.expect(warnings.find(({ code }) => code === 'unsent')?.cause).toMatchObject([{ topic: 'background' }]);
    t.expect(states.at(-1)).toBe('closed');
  });

  it('a bus that only publishes, and is idle, notices a broker that goes silent', async (t) => {
    const proxy = await proxyTo(t, server.url);
    const transport = proxy.url.startsWith('amqp')
      ? transportFor(`${proxy.url}?heartbeat=2`, uniqueName())
      : transportFor(
          proxy.url,
          uniqueName(),
          proxy.url.startsWith('redis') ? { driver: { socketTimeout: 3000 } } : {},
        );
    const { bus, states, warnings } = busOn(t, transport);
    await bus.start();
    proxy.silence();
    // librdkafka would get its answer on another socket.
    proxy.refuse();
    await until(() => states.at(-1) === 'reconnecting');
    proxy.restore();
    await until(() => states.at(-1) === 'connected');
    t.expect(warnings[0]).toMatchObject({ code: 'disconnected' });
  });

  it('a message that is no CloudEvent becomes a dead letter, and a foreign CloudEvent is delivered', async (t) => {
    const name = uniqueName();
    const { bus, transport, events, acknowledged } = busOn(
      t,
      transportFor(server.url, name, { group: name }),
    );
    await bus.start();
    const bodies = [Buffer.from([0xff, 0, 0xfe]), Buffer.from('{"hello":1}'), Buffer.alloc(0)];
    for (const body of bodies) await raw.event(name, body);
    await raw.event(
      name,
      Buffer.from('{"specversion":"1.0","id":"7","source":"/shop","type":"sale","data":3}'),
    );
    await acknowledged(4);
    t.expect(events).toMatchObject([{ id: '7', topic: 'sale', data: 3 }]);
    t.expect(await transport.deadLetters.replay()).toEqual([]);
    const letters = await transport.deadLetters.list();
    t.expect(letters.map(({ body }) => Buffer.from(body).toString('hex')).sort()).toEqual(
      bodies.map((body) => body.toString('hex')).sort(),
    );
    for (const letter of letters) t.expect(letter.error).toMatch(/^Not a CloudEvent: /);
    await transport.deadLetters.discard({ ids: letters.map(({ id }) => id) });
    t.expect(await transport.deadLetters.list()).toEqual([]);
  });

  it('reads binary mode and a trace header, and keeps the headers through retry, dead letter and replay', async (t) => {
    const name = uniqueName();
    const options = { group: name, maxDeliveries: 2, redeliveryDelayMs: 10 };
    const { bus, transport } = busOn(t, transportFor(server.url, name, options));
    const runs: unknown[] = [];
    bus.on('sale', (event) => runs.push(event) <= 2 && Promise.reject(new Error('no', { cause: 'why' })));
    await bus.start();
    const attributes = { ce_specversion: '1.0', ce_id: '7', ce_source: '/shop', ce_type: 'sale' };
    const headers = { ...attributes, 'content-type': 'image/png', traceparent: '00-1-2-01', 'x-tenant': 'é' };
    await raw.event(name, Buffer.from([0xff, 0]), headers);
    await until(() => transport.stats().deadLettered === 1);
    const [letter] = await transport.deadLetters.list();
    t.expect(letter).toMatchObject({ stack: t.expect.stringContaining('faults.ts'), causes: ['why'] });
    t.expect([letter!.headers, letter!.key]).toEqual([
      headers,
      server.url.startsWith('kafka') ? 'A-1' : undefined,
    ]);

    await transport.deadLetters.replay();
    await until(() => runs.length === 3);
    const event = { id: '7', source: '/shop', datacontenttype: 'image/png', data: new Uint8Array([0xff, 0]) };
    t.expect(runs).toMatchObject(Array(3).fill({ ...event, extensions: { traceparent: '00-1-2-01' } }));
  });

  it('start fails with the cause and no password while the broker is away, and works later', async (t) => {
    const proxy = await proxyTo(t, server.url);
    const name = uniqueName();
    proxy.fail();
    const url = proxy.url.startsWith('kafka') ? proxy.url : proxy.url.replace(/\/\/(.*@)?/, '//me:s3cret@');
    const away = busOn(t, transportFor(url, name, { group: name, connectTimeoutMs: 500 }));
    const error = await away.bus.start().catch((error) => error);
    t.expect(error).toMatchObject({ name: 'TransportError', code: 'timeout' });
    t.expect(inspect([error, away.warnings], { depth: null })).not.toContain('s3cret');
    await until(() => away.states.at(-1) === 'idle');

    const patient = busOn(t, transportFor(proxy.url, name, { group: name }));
    const started = patient.bus.start();
    await until(() => patient.warnings.some(({ code }) => code === 'unreachable'));
    proxy.restore();
    await started;
    t.expect(patient.states).toEqual(['idle', 'connecting', 'connected']);
  });
}
