import { describe, expect, it } from 'vitest';
import { latch, never, settle } from '../../../test/support/core.js';
import { scripted } from '../../../test/transports/scripted.js';
import { createBus } from '../../bus/index.js';
import { RefusedError } from '../index.js';
import { readLetter } from '../wire/letter.js';

const fail = () => Promise.reject(new Error('declined'));

describe('start', () => {
  it('only connects, if there is no group', async () => {
    const { bus, broker, states } = scripted({ group: undefined });
    await bus.start();
    await settle();
    expect([states.at(-1), broker.asked]).toEqual(['connected', []]);
  });

  it('joins the group once', async () => {
    const { bus, broker } = scripted();
    bus.on('t', never);
    await Promise.all([bus.start(), bus.start()]);
    await settle();
    expect(broker.asked).toEqual([100]);
  });

  it('rejects at its timeout, consumes nothing afterwards, and can be called again', async () => {
    const { bus, broker, advance } = scripted();
    bus.on('t', never);
    broker.errors.consume = new Error('no leader');
    const failure = bus.start().catch((error) => error);
    await advance(30_000);
    expect((await failure).message).toBe(
      "Cannot start: the group 'g' was not joined in 30000 ms. Scripted: no leader",
    );
    expect(broker.contexts.length).toBeLessThan(30);
    delete broker.errors.consume;
    await advance(5000);
    expect(broker.asked).toEqual([]);
    await bus.start();
    await settle();
    expect(broker.asked).toEqual([100]);
  });

  it('rejects at once at a refusal, even a second time, or at a shutdown', async () => {
    const { bus, broker, advance } = scripted();
    broker.errors.connect = new RefusedError('wrong password');
    await expect(bus.start()).rejects.toMatchObject({ code: 'refused' });
    const second = bus.start().catch((error) => error);
    await advance(100);
    expect(await second).toMatchObject({ code: 'refused' });
    const third = bus.start().catch((error) => error);
    await bus.shutdown();
    expect(await third).toMatchObject({ name: 'BusClosedError' });
  });

  it('is for one bus only', () => {
    expect(() => createBus({ transport: scripted().transport })).toThrow('belongs to another bus');
  });
});

describe('a message', () => {
  it('is retried with doubling waits, then stored before it is acknowledged', async () => {
    const { bus, broker, deliver, advance, clock, log, warnings } = scripted({ maxRedeliveryDelayMs: 3000 });
    bus.on('t', () => log.push(clock.now()) && fail(), { name: 'bill' });
    broker.errors.deadLetter = new Error('disk full');
    await bus.start();
    await deliver({ n: 0 });
    await advance(60_000);
    expect(log).toEqual([0, 500, 1500, 3500, 6500]);
    expect(broker.acks).toEqual([]);
    delete broker.errors.deadLetter;
    await advance(2000);
    expect(broker.acks).toHaveLength(1);
    expect(broker.letters.map(readLetter)).toMatchObject([
      { error: 'bill: declined', attempts: 5, time: 6500 },
    ]);
    expect(warnings.map(({ code }) => code)).toEqual(['dead-letter-failed', 'dead-letter']);
  });

  it('counts a timeout, and anything thrown, as a failure', async () => {
    const { bus, broker, deliver, advance } = scripted({ maxDeliveries: 1 });
    bus.on('t', never, { name: 'slow', timeoutMs: 10 });
    bus.on('t', () => Promise.reject({ code: 1n }), { name: 'odd' });
    await bus.start();
    await deliver(1);
    await advance(10);
    expect(broker.letters.map((letter) => readLetter(letter).error)).toEqual([
      'odd: an error that cannot be shown',
      expect.stringMatching(/^slow: /),
    ]);
  });

  it('is acknowledged when a restart cancels it, and not while a debounce holds it', async () => {
    const { bus, broker, deliver } = scripted();
    bus.on('t', (_event, ctx) => ctx.sleep(1000), { mode: 'restart', where: ({ data }) => data < 3 });
    bus.on('t', () => {}, { debounceMs: 1000, where: ({ data }) => data === 3 });
    await bus.start();
    await deliver(1, 2, 3);
    expect(new Set(broker.acks)).toEqual(new Set([1]));
  });

  it('is acknowledged during a drain, and left alone if it waits for a redelivery or comes too late', async () => {
    const { bus, broker, deliver, advance, clock, transport } = scripted();
    bus.on('t', ({ data }, ctx) => (data === 'bad' ? fail() : ctx.sleep(2000)));
    await bus.start();
    await deliver('good', 'bad');
    const shutdown = bus.shutdown();
    await deliver('late');
    await advance(2000);
    expect(await shutdown).toEqual({ drained: true, cancelled: 0 });
    expect([broker.acks, transport.stats().received, clock.timerCount]).toEqual([['good'], 2, 0]);
  });

  it('of a lost connection is never acknowledged, and counts toward prefetch while it runs', async () => {
    const { bus, broker, deliver, advance, lose, transport } = scripted({ prefetch: 3 });
    const running = latch();
    bus.on('t', () => running.opened);
    await bus.start();
    await deliver(1, 2);
    lose();
    await advance(100);
    expect(broker.asked).toEqual([3, 1, 1]);
    running.open();
    await settle();
    expect([broker.acks, transport.stats().unacknowledged]).toEqual([[], 0]);
  });
});

describe('without lanes, a retry', () => {
  it('counts toward prefetch', async () => {
    const { bus, broker, deliver, advance } = scripted({ prefetch: 2 });
    bus.on('t', fail);
    await bus.start();
    await deliver(1, 2);
    await advance(1000);
    expect(broker.asked).toEqual([2]);
  });

  it('does not keep a bus with no listener in its group', async () => {
    const { bus, broker, deliver, advance, transport } = scripted();
    const listener = bus.on('t', fail);
    await bus.start();
    await deliver(1);
    listener.unsubscribe();
    await advance(1000);
    expect([broker.contexts[0].signal.aborted, broker.acks]).toEqual([true, []]);
    expect(transport.stats()).toMatchObject({ pausing: 0, unacknowledged: 0 });
  });
});

it('a connection that will not close is dropped after 5 s', async () => {
  const { bus, broker, advance, states } = scripted();
  broker.close = never;
  await bus.start();
  const shutdown = bus.shutdown();
  await advance(5000);
  await shutdown;
  expect([broker.contexts[0]!.signal.aborted, states.at(-1)]).toEqual([true, 'closed']);
});

it('a dead-letter command gives up on a broker that stops answering', async () => {
  const { transport, broker } = scripted({ connectTimeoutMs: 1 });
  await expect(transport.deadLetters.list()).rejects.toMatchObject({ code: 'timeout' });
  expect(broker.contexts[0]!.signal.aborted).toBe(true);
});

it.each([
  ['{"version":1,"id":"a","error":"e","attempts":2,"time":3}', { id: 'a', error: 'e', attempts: 2, time: 3 }],
  ['not a note', { id: 'unknown', error: 'No error was recorded', attempts: 0, time: 0 }],
])('the stored note %s can be read', (note, letter) => {
  expect(readLetter({ body: new Uint8Array(), note })).toMatchObject(letter);
});
