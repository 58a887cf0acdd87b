import fc from 'fast-check';
import { bridge } from 'headgate/browser';
import { firstValueFrom } from 'rxjs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { latch, never, rig } from '../../../../test/support/core.js';

type Side = ReturnType<typeof rig>;

const until = (test: () => unknown) => vi.waitUntil(test, { timeout: 30_000, interval: 1 });
const range = (length: number) => Array.from({ length }, (_, index) => index);

function ports() {
  const { port1, port2 } = new MessageChannel();
  onTestFinished(() => port1.close());
  return [port1, port2] as const;
}

function channel(name: string) {
  const it = new BroadcastChannel(name);
  onTestFinished(() => it.close());
  return it;
}

function join(a: Side, b: Side) {
  const [one, other] = ports();
  return [bridge(a.bus, one), bridge(b.bus, other)] as const;
}

function pair(options = {}) {
  const [a, b] = [rig(options), rig(options)];
  return { a, b, bridges: join(a, b) };
}

const record = ({ bus, log }: Side, pattern = '*') => bus.on(pattern, ({ data }) => void log.push(data));

describe.each([
  ['a MessagePort', ports],
  ['a BroadcastChannel', () => [channel('two'), channel('two')]],
])('over %s', (_, ends) => {
  function joined(options = {}) {
    const [a, b, [one, other]] = [rig(), rig(), ends()];
    bridge(a.bus, one, options);
    bridge(b.bus, other);
    return { a, b, one };
  }

  it('keeps all of an event, and sends nothing back', async () => {
    const { a, b } = joined();
    record(a);
    const arrived = firstValueFrom(b.bus.observe('a'));
    const fields = { id: '1', source: 'shop', time: 5, extensions: { trace: 'x' } };
    await a.bus.publish('a', new Map([[1, 2]]), fields);
    expect(await arrived).toEqual({ topic: 'a', data: new Map([[1, 2]]), ...fields });
    await b.bus.publish('b', 'last');
    await until(() => a.log.includes('last'));
    expect(a.log).toHaveLength(2);
  });

  it('delivers both publishes of one id', async () => {
    const { a, b } = joined();
    record(b);
    for (const data of [1, 2]) await a.bus.publish('a', data, { id: 'same' });
    await until(() => b.log.length === 2);
    expect(b.log).toEqual([1, 2]);
  });

  it('sends only its topics, and takes whatever the other side sends', async () => {
    const { a, b } = joined({ topics: ['x.*', 'y'] });
    record(a, 'other');
    record(b);
    for (const topic of ['x.1', 'z', 'y']) await a.bus.publish(topic, topic);
    await until(() => b.log.includes('y'));
    expect(b.log).toEqual(['x.1', 'y']);
    await b.bus.publish('other', 1);
    await until(() => a.log.length === 1);
  });

  it("ignores what is not Headgate's", async () => {
    const { a, b, one } = joined();
    record(b);
    const parcel = { stamp: 's', via: [], event: { topic: 'a', id: '1', data: 'foreign' } };
    for (const message of [
      null,
      'text',
      { topic: 'a', data: 1 },
      { type: 'broadcast', parcel },
      { headgate: true, type: 'broadcast', parcel },
      { headgate: 1, type: 'broadcast', parcel: { ...parcel, event: {} } },
      { headgate: 1, type: 'hello' },
      { headgate: 1, type: 'event' },
    ])
      one.postMessage(message);
    await a.bus.publish('a', 'ours');
    await until(() => b.log.length > 0);
    expect([b.log, b.errors, b.warnings]).toEqual([['ours'], [], []]);
  });

  it('fails an event that cannot be cloned, and goes on', async () => {
    const { a, b } = joined();
    record(b);
    for (const round of [1, 2]) {
      const { errors } = await a.bus.publish('a', () => {});
      expect(errors).toMatchObject([{ listener: 'bridge', error: { name: 'DataCloneError' } }]);
      await a.bus.publish('a', round);
    }
    await until(() => b.log.length === 2);
    expect(b.log).toEqual([1, 2]);
  });

  it('ends with its signal, after which the port can be bridged again', async () => {
    const ending = new AbortController();
    const { a, b, one } = joined({ signal: ending.signal });
    record(b);
    expect(() => bridge(a.bus, one)).toThrow('the port has a bridge already');
    ending.abort();
    expect(bridge(a.bus, one, { signal: ending.signal }).closed).toBe(true);
    expect(a.bus.listeners()).toEqual([]);
    await a.bus.publish('a', 1);
    bridge(a.bus, one);
    await a.bus.publish('a', 2);
    await until(() => b.log.length > 0);
    expect(b.log).toEqual([2]);
  });
});

it('brings each event to each bus once and in order, however the buses are joined', async () => {
  const edges = fc.array(fc.tuple(fc.nat(3), fc.nat(3), fc.boolean()), { maxLength: 5 });
  let channels = 0;
  await fc.assert(
    fc.asyncProperty(edges, async (extra) => {
      const sides = range(4).map(() => rig({ maxConcurrentDispatches: 1 }));
      for (const side of sides) record(side);
      for (const index of range(3)) join(sides[index], sides[index + 1]);
      for (const [from, to, isChannel] of extra) {
        const name = `mesh ${channels++}`;
        if (isChannel) for (const index of [from, to]) bridge(sides[index].bus, channel(name));
        else join(sides[from], sides[to]);
      }
      // More than a window, from every side at once.
      const published = sides.flatMap(({ bus }, from) => range(120).map((n) => bus.publish('a', [from, n])));
      await Promise.all(published);
      await until(() => sides.every(({ bus, log }) => log.length >= 480 && bus.stats().backlog === 0));
      for (const { log, errors } of sides) {
        const from = (index: number) => (log as number[][]).flatMap(([it, n]) => (it === index ? n : []));
        expect([range(4).map(from), errors]).toEqual([range(4).map(() => range(120)), []]);
      }
    }),
    { numRuns: 8, seed: 1 },
  );
});

describe('a port', () => {
  it('makes an outside publisher wait for the other side, on no slot', async () => {
    const { a, b } = pair({ maxConcurrentDispatches: 1 });
    const { opened, open } = latch();
    b.bus.on('a', () => opened);
    let receipt;
    void a.bus.publish('a', 1).then((it) => (receipt = it));
    await until(() => b.bus.stats().inFlight === 1);
    await b.bus.publish('round trip', 0);
    expect([receipt, a.bus.stats().inFlight]).toEqual([undefined, 0]);
    open();
    await a.bus.idle();
    expect(await until(() => receipt!)).toMatchObject({ outcomes: { handled: 1 } });
  });

  it('keeps what a stuck side has no room for in the backlog, up to its limit', async () => {
    const { a, b } = pair({ maxBacklog: 1000 });
    const { opened, open } = latch();
    b.bus.on('a', ({ data }) => (b.log.push(data), opened), { mode: 'queued' });
    for (const n of range(1010)) a.bus.publish('a', n).catch(() => {});
    await until(() => b.bus.stats().backlog === 100);
    expect([a.bus.stats(), b.bus.stats()]).toMatchObject([{ backlog: 1000, refused: 10 }, { backlog: 100 }]);
    open();
    await a.bus.idle();
    expect(b.log).toEqual(range(1000));
  });

  it("never makes a handler's publish wait, so two full buses do not deadlock", async () => {
    const { a, b } = pair({ maxConcurrentDispatches: 1 });
    for (const [side, hears, says] of [
      [a, 'pong', 'ping'],
      [b, 'ping', 'pong'],
    ] as const) {
      side.bus.on(hears, ({ data }, ctx) => (data > 0 ? ctx.publish(says, data - 1) : side.log.push(0)), {
        mode: 'queued',
      });
    }
    await Promise.all(range(150).flatMap(() => [a.bus.publish('ping', 4), b.bus.publish('pong', 4)]));
    await until(() => a.log.length + b.log.length === 300);
    expect([a.errors, b.errors]).toEqual([[], []]);
  });

  it('slows a publisher whose own side is slow to take the replies, and loses none', async () => {
    const { a, b } = pair({ maxBacklog: 20 });
    const { opened, open } = latch();
    b.bus.on('job', ({ data }, ctx) => ctx.publish('result', data));
    a.bus.on('result', ({ data }) => (a.log.push(data), opened), { mode: 'queued' });
    let published = 0;
    const publishing = (async () => {
      for (; published < 200; published++) await a.bus.publish('job', published);
    })();
    await until(() => b.clock.timerCount > 0 && b.bus.stats().backlog === 10);
    expect(published).toBe(10);
    open();
    await publishing;
    await until(() => a.log.length === 200);
    expect([a.log, b.errors]).toEqual([range(200), []]);
  });

  it('clears a jam in which each backlog is full of events for the other', async () => {
    const { a, b } = pair({ maxBacklog: 40 });
    record(a, 'b');
    record(b, 'a');
    const published = range(40).flatMap((n) => [a.bus.publish('a', n), b.bus.publish('b', n)]);
    await until(async () => (await a.advance(1000), await b.advance(1000), a.log.length && b.log.length));
    await Promise.all(published);
    expect([a.log, b.log]).toEqual([range(40), range(40)]);
  });

  it('keeps events for a side that comes late, and warns while it is silent', async () => {
    const [a, b, [one, other]] = [rig(), rig(), ports()];
    bridge(a.bus, one);
    const published = a.bus.publish('a', 1);
    // Another listener on the port has taken the first hello.
    await new Promise((resolve) => other.addEventListener('message', resolve, { once: true }));
    await a.advance(10_000);
    expect(a.warnings).toMatchObject([{ code: 'bridge-silent' }]);
    record(b);
    bridge(b.bus, other).unsubscribe();
    bridge(b.bus, other);
    await published;
    expect([b.log, a.clock.timerCount]).toEqual([[1], 0]);
  });

  it('cancels what is out when the other side leaves, and sends again when one comes', async () => {
    const [a, b, [one, other]] = [rig(), rig(), ports()];
    bridge(a.bus, one);
    const first = bridge(b.bus, other);
    b.bus.on('stuck', never);
    record(b, 'a');
    for (const n of range(150)) void a.bus.publish('stuck', n);
    await until(() => b.bus.stats().backlog === 100);
    first.unsubscribe();
    await a.bus.idle();
    expect(a.bus.stats().outcomes).toEqual({ cancelled: 150 });
    expect((await a.bus.publish('a', 1)).outcomes).toEqual({});

    const c = rig();
    record(c);
    bridge(c.bus, other);
    await until(() => a.bus.listeners().length === 1);
    await a.bus.publish('a', 2);
    expect([b.log, c.log]).toEqual([[], [2]]);
  });

  it('ends when the port is closed', async () => {
    const [a, [one, other]] = [rig(), ports()];
    const bridged = bridge(a.bus, one);
    const published = a.bus.publish('a', 1);
    other.close();
    expect([(await published).outcomes, bridged.closed]).toEqual([{ cancelled: 1 }, true]);
  });

  it('sends all that was accepted before a shutdown ends', async () => {
    const { a, b, bridges } = pair();
    record(b);
    for (const n of range(300)) void a.bus.publish('a', n, { background: true });
    expect(await a.bus.shutdown()).toEqual({ drained: true, cancelled: 0 });
    expect([b.log, bridges[0].closed]).toEqual([range(300), true]);
  });

  it('lets both sides shut down at once, and counts each event', async () => {
    const { a, b } = pair();
    await a.bus.publish('met', 0);
    for (const { bus } of [a, b]) for (const n of range(150)) void bus.publish('a', n);
    await Promise.all([a.bus.shutdown(), b.bus.shutdown()]);
    expect([a, b].map(({ bus }) => bus.stats().outcomes.cancelled)).toEqual([150, 150]);
  });
});

it('refuses, counts and reports what a channel brings to a full backlog', async () => {
  const [a, b] = [rig(), rig({ maxBacklog: 5 })];
  for (const { bus } of [a, b]) bridge(bus, channel('full'));
  b.bus.on('a', never);
  for (const n of range(20)) await a.bus.publish('a', n);
  await until(() => b.bus.stats().refused === 15);
  expect([b.bus.stats().backlog, b.warnings]).toMatchObject([5, [{ code: 'bridge-overflow' }]]);
});

it('only receives when it has no topics', async () => {
  const [a, b, [one, other]] = [rig(), rig(), ports()];
  bridge(a.bus, one, { topics: [] });
  bridge(b.bus, other);
  record(a);
  record(b);
  await a.bus.publish('a', 1);
  await b.bus.publish('b', 2);
  expect([a.log, b.log]).toEqual([[1, 2], [2]]);
});

it('names what is wrong with its arguments', async () => {
  const { bus } = rig();
  const [port] = ports();
  const aWindow: any = { postMessage() {}, addEventListener() {} };
  aWindow.window = aWindow;
  for (const bad of [undefined, { port }, aWindow])
    expect(() => bridge(bus, bad)).toThrow('bridge: port must be a BroadcastChannel');
  expect(() => bridge(bus, port, { topics: [''] })).toThrow('bridge: topics must be');
  expect(() => bridge(bus, port, { topic: 'a' } as any)).toThrow("unknown option 'topic'");
  const transport = { attach: () => ({}) } as any;
  expect(() => bridge(rig({ transport }).bus, port)).toThrow('the bus has a transport');
  await bus.shutdown();
  expect(() => bridge(bus, port)).toThrow('the bus was shut down');
});
