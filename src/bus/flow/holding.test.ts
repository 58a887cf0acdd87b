import { batch, createSemaphore, listen as listenTo, mode, untracked } from 'headgate/operators';
import * as rx from 'rxjs';
import { describe, expect, it } from 'vitest';
import { flowRig, latch, range, settle } from '../../../test/support/core.js';

describe('an outcome', () => {
  it.each([
    ['switchMap', ({ after }) => rx.switchMap((n) => after(5, n)), { cancelled: 2, handled: 1 }],
    ['exhaustMap', ({ after }) => rx.exhaustMap((n) => after(5, n)), { suppressed: 2, handled: 1 }],
    [
      'work with no value',
      ({ after }) => rx.mergeMap(() => after(5).pipe(rx.ignoreElements())),
      { handled: 3 },
    ],
    ['debounceTime', ({ clock }) => rx.debounceTime(5, clock), { suppressed: 2, handled: 1 }],
    ['debounce', ({ after }) => rx.debounce(() => after(5)), { suppressed: 2, handled: 1 }],
    ['auditTime', ({ clock }) => rx.auditTime(5, clock), { suppressed: 2, handled: 1 }],
    ['throttleTime', ({ clock }) => rx.throttleTime(5, clock), { suppressed: 2, handled: 1 }],
    ['delay', ({ clock }) => rx.delay(5, clock), { handled: 3 }],
    ['zipWith', ({ clock }) => rx.zipWith(rx.interval(2, clock)), { handled: 3 }],
    ['filter', () => rx.filter(() => false), {}],
    ['pairwise', () => rx.pairwise(), { handled: 2 }],
  ])('after %s is as its rule says, also for equal values', async (_, operator, outcomes) => {
    const rig = flowRig();
    rig.listen(operator(rig));
    rig.send(1, 1, 1);
    await rig.advance(9);
    expect([rig.bus.stats().outcomes, rig.bus.stats().backlog]).toEqual([outcomes, 0]);
  });

  it('of an overlapping buffer waits for the last buffer that has its event', async () => {
    const { bus, listen, send } = flowRig();
    listen(rx.bufferCount(3, 1));
    send(1, 1, 1, 1);
    expect([bus.stats().outcomes, bus.stats().backlog]).toEqual([{ handled: 2 }, 2]);
  });

  it.each([[0], [1], [2]])("is cancelled by its publish's signal, at place %i of a queue", async (place) => {
    const { bus, log, listen, after, advance } = flowRig();
    const started: number[] = [];
    listen(rx.concatMap((n: number) => (started.push(n), after(5, n))));
    const controller = new AbortController();
    for (const n of range(4)) void bus.publish('a', n, n === place ? { signal: controller.signal } : {});
    controller.abort();
    await advance(30);
    expect([log, bus.stats().outcomes]).toEqual([
      range(4).filter((n) => n !== place),
      { handled: 3, cancelled: 1 },
    ]);
    expect(started.includes(place)).toBe(place === 0);
  });

  it("is cancelled by its listener's removal, wherever it is held", async () => {
    const { bus, listen, send, after } = flowRig();
    const subscription = listen(
      rx.bufferCount(2),
      rx.concatMap(() => after(5)),
    );
    send(...range(7));
    subscription.unsubscribe();
    expect([bus.stats().outcomes, bus.stats().backlog]).toEqual([{ cancelled: 7 }, 0]);
  });
});

describe('a pipe', () => {
  it('drains a long queue of synchronous work without growing the stack', async () => {
    const { bus, listen, send, after, advance } = flowRig();
    listen(rx.concatMap((n) => (n === 0 ? after(1) : rx.of(n))));
    send(...range(20_000));
    await advance(1);
    expect(bus.stats().outcomes).toEqual({ handled: 20_000 });
  });

  it('makes an event wait until it has subscribed', async () => {
    const { log, clock, listen, send, advance } = flowRig();
    listen(rx.subscribeOn(clock, 5));
    send(1, 2);
    await advance(5);
    expect(log).toEqual([1, 2]);
  });

  it('lets an unsubscribe travel all the way up', async () => {
    const { bus, log, listen, send, after, advance } = flowRig();
    const logout = new rx.Subject<void>();
    listen(
      mode('queued', (n) => after(5, n)),
      rx.takeUntil(logout),
      rx.repeat({ delay: () => after(2) }),
    );
    send(1, 2, 3);
    logout.next();
    await advance(20);
    send(4);
    await advance(5);
    expect([log, bus.stats().outcomes]).toEqual([[4], { cancelled: 1, suppressed: 2, handled: 1 }]);
  });

  it('leaves our operators in a shared side input alone', async () => {
    const { bus, log, listen, send } = flowRig();
    const rate = bus.observe('rate').pipe(
      mode('restart', ({ data }) => rx.of(data)),
      rx.shareReplay(1),
    );
    const first = listen(rx.withLatestFrom(rate), rx.ignoreElements());
    listen(rx.withLatestFrom(rate));
    await bus.publish('rate', 1);
    first.unsubscribe();
    await bus.publish('rate', 2);
    send('order');
    expect([log, bus.stats().outcomes]).toEqual([[['order', 2]], { handled: 1 }]);
  });

  it('holds an event while the listen operator runs', async () => {
    const { bus, log, errors, listen, send, advance } = flowRig();
    listen(listenTo(createSemaphore(1), (n, ctx) => (n ? ctx.sleep(5) : Promise.reject(new Error('no')))));
    send(1, 0);
    expect(bus.stats().backlog).toBe(2);
    await advance(5);
    expect([log, bus.stats().outcomes, errors.length]).toEqual([
      ['handled', 'failed'],
      { handled: 1, failed: 1 },
      1,
    ]);
  });

  it('gives no warning for a filter with a ticker', async () => {
    const { bus, clock, warnings, listen, send, advance } = flowRig();
    listen(
      rx.filter(Boolean),
      rx.mergeWith(rx.interval(5, clock)),
      rx.filter(() => true),
    );
    send(0);
    await advance(10);
    expect([warnings, bus.stats().outcomes]).toEqual([[], { handled: 2 }]);
  });

  it.each([
    ['sampleTime', (clock) => rx.sampleTime(5, clock)],
    [
      'a hand-written operator',
      (clock) => (source) =>
        new rx.Observable((out) => source.subscribe((value) => clock.schedule(() => out.next(value), 5))),
    ],
  ])('warns once of %s, and holds its events from then on', async (_, operator) => {
    const { bus, clock, warnings, listen, send, advance } = flowRig();
    listen(operator(clock));
    send(1);
    await advance(5);
    send(2);
    expect([warnings.map(({ code }) => code), bus.stats().backlog]).toEqual([['untracked'], 1]);
    await advance(5);
    expect([warnings.length, bus.stats().backlog]).toEqual([1, 0]);
  });
});

describe('waiting', () => {
  it('is deferred for a stock operator, while idle and connect wait for work and timers', async () => {
    const { bus, clock, log, listen, after, advance } = flowRig();
    listen(
      rx.debounceTime(5, clock),
      rx.concatMap((n) => after(5, n)),
    );
    expect((await bus.publish('a', 1)).outcomes).toEqual({ deferred: 1 });
    void bus.connect([{ topic: 'a', data: 2 }]).then(() => log.push('connected'));
    void bus.idle().then(() => log.push('idle'));
    await advance(9);
    expect(log).toEqual([]);
    await advance(1);
    expect(new Set(log)).toEqual(new Set([2, 'idle', 'connected']));
  });

  it('is never for what only a later event can move', async () => {
    const { bus, listen } = flowRig();
    listen(rx.bufferCount(5));
    await bus.connect(range(3).map((data) => ({ topic: 'a', data })));
    await bus.idle();
    expect(bus.stats().backlog).toBe(3);
  });

  it.each([
    ['count', () => rx.count()],
    ['a long bufferTime', (clock) => rx.bufferTime(60_000, clock)],
  ])('lets the oldest go that %s keeps past a quarter of the backlog', async (_, operator) => {
    const { bus, clock, log, warnings, listen } = flowRig({ maxBacklog: 40 });
    listen(operator(clock));
    for (const n of range(100)) await bus.publish('a', n);
    expect(bus.stats().backlog).toBeLessThanOrEqual(20);
    await bus.shutdown();
    expect([log.map((all: any) => all.length ?? all), warnings.map(({ code }) => code)]).toEqual([
      [100],
      ['untracked'],
    ]);
  });

  it.each([
    ['concatMap', ({ after }) => [rx.concatMap(() => after(1))]],
    [
      'a buffer before concatMap',
      ({ after, clock }) => [rx.bufferTime(1, clock), rx.concatMap((all: any) => after(all.length))],
    ],
    ['our mode', ({ after }) => [mode('queued', () => after(1))]],
  ])(
    'slows a producer that awaits before it is refused: %s, directly and behind an epic',
    async (_, operators) => {
      for (const topic of ['a', 'epic']) {
        const rig = flowRig({ maxBacklog: 40 });
        const { bus, clock } = rig;
        bus
          .from('epic')
          .pipe(rx.map(({ data }) => ({ topic: 'a', data })))
          .publish();
        rig.listen(...operators(rig));
        for (const n of range(300)) {
          let isAnswered = false;
          const receipt = bus.publish(topic, n).then(() => (isAnswered = true));
          // Time passes only while the producer is held up.
          for (await settle(); !isAnswered; await settle()) clock.fireNext();
          await receipt;
        }
        expect(bus.stats().refused).toBe(0);
      }
    },
  );

  it('lets in the event that a full backlog waits for', async () => {
    const { bus, log, listen, send } = flowRig({ maxBacklog: 8 });
    const rate = bus.observe('rate').pipe(rx.shareReplay(1));
    listen(
      rx.concatMap((n) =>
        rate.pipe(
          rx.take(1),
          rx.map(({ data }) => [n, data]),
        ),
      ),
    );
    bus.on('rate', () => {});
    send(...range(8));
    await expect(bus.publish('a', 8)).rejects.toThrow('maxBacklog');
    await bus.publish('rate', 2);
    expect(log).toEqual(range(8).map((n) => [n, 2]));
  });

  it('on work has a time limit where the bus cannot tell who publishes', async () => {
    const { bus, listen, advance } = flowRig({ maxBacklog: 4, ambientContext: false });
    listen(rx.concatMap(async (n) => n === 0 && (await bus.publish('a', 1), await bus.publish('a', 2))));
    void bus.publish('a', 0);
    await advance(1000);
    expect(bus.stats().outcomes).toEqual({ handled: 3 });
  });
});

describe('a shutdown', () => {
  const hour = 3_600_000;

  it.each([
    ['concatMap', () => rx.concatMap(async (n) => n), 100],
    ['bufferTime', (clock) => rx.bufferTime(hour, clock), 100],
    ['bufferCount', () => rx.bufferCount(500), 100],
    ['buffer', () => rx.buffer(rx.NEVER), 100],
    ['toArray', () => rx.toArray(), 100],
    ['windowTime', (clock) => rx.pipe(rx.windowTime(hour, clock), rx.mergeMap(rx.toArray())), 100],
    [
      'work, then a buffer',
      () =>
        rx.pipe(
          rx.concatMap(async (n) => n),
          rx.bufferCount(30),
          rx.concatMap(async (all) => all),
        ),
      100,
    ],
    ['debounceTime', (clock) => rx.debounceTime(hour, clock), 1],
    ['debounce', (clock) => rx.debounce(() => rx.timer(hour, clock)), 1],
    ['auditTime', (clock) => rx.auditTime(hour, clock), 1],
    ['throttleTime', (clock) => rx.throttleTime(hour, clock, { leading: true, trailing: true }), 2],
  ])('finishes or flushes what %s holds, with no time passing', async (_, operator, handled) => {
    const { bus, clock, log, listen, send } = flowRig();
    listen(operator(clock));
    send(...range(100));
    expect(await bus.shutdown()).toEqual({ drained: true, cancelled: 0 });
    expect([log.flat().length, log.flat().at(-1), bus.stats().outcomes.handled, clock.timerCount]).toEqual([
      handled,
      99,
      handled,
      0,
    ]);
  });

  it("fires the window of a lone event in auditTime, and leaves switchMap's timer to run", async () => {
    const { bus, clock, log, listen, send, advance } = flowRig();
    listen(rx.auditTime(hour, clock));
    listen(rx.switchMap(() => rx.timer(5, clock)));
    send('a');
    const closed = bus.shutdown();
    await advance(4);
    expect(log).toEqual(['a']);
    await advance(1);
    expect([log, (await closed).drained]).toEqual([['a', 0], true]);
  });

  it("stops its completion at the flushed operator, and a handler's later publish still reaches the flow", async () => {
    const { bus, log, listen, send } = flowRig();
    const { opened, open } = latch();
    listen(
      rx.scan((total, n: number) => total + n, 0),
      rx.bufferCount(9),
      rx.endWith('ended'),
    );
    bus.on('b', async (_, ctx) => (await opened, ctx.publish('a', 3)));
    send(1, 2);
    void bus.publish('b', 0);
    const closed = bus.shutdown();
    await settle();
    open();
    expect([await closed, log]).toEqual([{ drained: true, cancelled: 0 }, [[1, 3], [6]]]);
  });

  it('flushes the batches of thousands of groups', async () => {
    const { bus, listen, send } = flowRig();
    listen(
      rx.groupBy((n) => n),
      rx.mergeMap((group: any) => group.pipe(batch({ size: 9, maxWaitMs: hour }))),
    );
    send(...range(2000));
    expect([await bus.shutdown(), bus.stats().outcomes]).toEqual([
      { drained: true, cancelled: 0 },
      { handled: 2000 },
    ]);
  });

  it.each([
    ['zipWith', () => rx.zipWith(rx.NEVER)],
    ['combineLatestWith', () => rx.combineLatestWith(rx.NEVER)],
  ])('is not drained if %s still lacks its other input', async (_, operator) => {
    const { bus, listen, send } = flowRig();
    listen(operator());
    send(1, 2);
    expect(await bus.shutdown()).toEqual({ drained: false, cancelled: 2 });
  });
});

describe('endless work', () => {
  it.each([
    ['switchMap', (work) => rx.switchMap(work)],
    ['switchMap, behind a share', (work) => rx.switchMap(() => work().pipe(rx.share()))],
    ['our mode', (work) => mode('restart', work)],
  ])(
    'that is untracked frees its event in %s, and its values and error are their own',
    async (_, operator) => {
      const { bus, clock, log, errors, warnings, listen, send, advance } = flowRig({ handlerTimeoutMs: 7 });
      const check = (n) => (n < 2 ? n : n.no.such);
      listen(operator(() => untracked(rx.interval(5, clock)).pipe(rx.map(check))));
      send('start');
      await bus.idle();
      expect(bus.stats().outcomes).toEqual({ handled: 1 });
      await advance(15);
      expect([log, bus.stats().outcomes, errors.length, warnings]).toEqual([
        [0, 1],
        { handled: 3, failed: 1 },
        1,
        [],
      ]);
    },
  );

  it("gets one warning when it outlasts the listener's timeout, and goes on", async () => {
    const { bus, clock, log, warnings, listen, send, advance } = flowRig({ handlerTimeoutMs: 7 });
    listen(rx.mergeMap(() => rx.interval(5, clock)));
    send(1, 2);
    await advance(20);
    expect([log.length, bus.stats().backlog]).toEqual([8, 2]);
    expect(warnings).toMatchObject([{ code: 'untracked', message: expect.stringContaining('untracked()') }]);
  });

  it("gets that warning when it outlasts a shutdown's timeout", async () => {
    const { bus, warnings, listen, send, advance } = flowRig();
    listen(rx.switchMap(() => rx.NEVER));
    send(1);
    const closed = bus.shutdown({ timeoutMs: 5 });
    await advance(5);
    expect([await closed, warnings.length]).toEqual([{ drained: false, cancelled: 1 }, 1]);
  });
});

it("reads a flow's values with for await, and holds each until the loop comes back", async () => {
  const { bus, log, send } = flowRig();
  const pairs = bus
    .from('a')
    .pipe(
      rx.map(({ data }) => data),
      rx.bufferCount(2),
    )
    .stream();
  send(1, 2, 3, 4);
  for await (const { value, events } of pairs) {
    log.push([value, events.length, bus.stats().backlog]);
    if (log.length === 2) break;
  }
  expect([log, bus.listeners()]).toEqual([
    [
      [[1, 2], 2, 4],
      [[3, 4], 2, 2],
    ],
    [],
  ]);
});

it('gives each copy of an event that an epic publishes an identity of its own', async () => {
  const { bus, log } = flowRig();
  bus.on('line', (event) => log.push(event));
  bus
    .from('order')
    .pipe(rx.mergeMap((event) => [1, 2].map((data) => ({ ...event, topic: 'line', data }))))
    .publish();
  await bus.publish('order', 0, {
    id: 'x',
    source: '/shop',
    time: -5,
    key: 'k',
    extensions: { tenant: 't' },
  });
  const kept = { topic: 'line', key: 'k', extensions: { tenant: 't' }, id: expect.any(String), time: 0 };
  expect(log).toEqual([1, 2].map((data) => ({ ...kept, data })));
  expect(new Set(['x', ...log.map(({ id }) => id)]).size).toBe(3);
});

it("keeps its event's id where an epic names that alone", async () => {
  const { bus, log } = flowRig();
  bus.on('b', ({ id }) => log.push(id));
  bus
    .from('a')
    .pipe(rx.map(({ id, source }) => ({ topic: 'b', data: 1, id, source })))
    .publish();
  await bus.publish('a', 0, { id: 'x' });
  expect(log).toEqual(['x']);
});

it.each(['connect', 'an epic'])('%s carries what an item says of its event', async (way) => {
  const { bus, log } = flowRig();
  const item = {
    topic: 'b',
    data: 1,
    id: 'one',
    source: '/shop',
    time: 5,
    key: 'k',
    extensions: { tenant: 't' },
  };
  bus.on('b', (event) => log.push(event));
  bus
    .from('a')
    .pipe(rx.map(() => item))
    .publish();
  await (way === 'connect' ? bus.connect([item]) : bus.publish('a', 0));
  expect(log).toEqual([item]);
});
