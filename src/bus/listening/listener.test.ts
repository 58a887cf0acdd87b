import { NEVER } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { latch, never, rig, settle } from '../../../test/support/core.js';
import { createBus, HandlerTimeoutError } from '../index.js';

const boom = new Error('boom');
const explode = () => {
  throw boom;
};

describe('isolation', () => {
  it('goes on after a handler throws, and names it in the receipt', async () => {
    const { bus, log, errors } = rig();
    bus.on('a', ({ data }) => (data === 1 ? explode() : log.push('bad 2')), { name: 'bad' });
    bus.on('a', ({ data }) => log.push(`good ${data}`));
    expect(await bus.publish('a', 1)).toEqual({
      delivery: 'inline',
      outcomes: { failed: 1, handled: 1 },
      errors: [{ listener: 'bad', error: boom }],
    });
    await bus.publish('a', 2);
    expect(log).toEqual(['good 1', 'bad 2', 'good 2']);
    expect(errors).toEqual([boom]);
  });

  it.each(['where', 'key'])('counts a %s that throws as failed', async (option) => {
    const { bus } = rig();
    bus.on('a', () => {}, { [option]: ({ data }: any) => data === 2 || explode() });
    expect((await bus.publish('a', 1)).outcomes).toEqual({ failed: 1 });
    expect((await bus.publish('a', 2)).outcomes).toEqual({ handled: 1 });
  });

  it("prefers the listener's hook, and falls back on the console if that fails", async () => {
    const { bus, errors, log } = rig();
    const { error } = console;
    console.error = (...parts) => log.push(parts.includes(boom));
    bus.on('a', explode, { onError: explode });
    bus.on('a', explode, { onError: () => Promise.reject(new Error('hook')) });
    expect((await bus.publish('a', 1)).outcomes).toEqual({ failed: 2 });
    await settle();
    console.error = error;
    expect([errors, log]).toEqual([[], [true, true]]);
  });
});

describe('the gate', () => {
  it('finishes 50,000 synchronous events behind a slow one, on one slot', async () => {
    const { bus } = rig({ maxConcurrentDispatches: 1 });
    const { opened, open } = latch();
    bus.on('a', ({ data }) => (data === 0 ? opened : undefined));
    for (let n = 0; n <= 50_000; n++) void bus.publish('a', n);
    open();
    await bus.idle();
    expect(bus.stats().outcomes).toEqual({ handled: 50_001 });
  });

  it('drops for a full bus, not for a busy handler, and the fan-out goes on', async () => {
    const { bus, advance } = rig({ maxConcurrentDispatches: 2 });
    bus.on('a', (_, ctx) => ctx.sleep(5), { backpressure: 'drop_newest' });
    bus.on('a', () => {}, { where: ({ data }) => data === 3 });
    const receipts = Promise.all([1, 2, 3].map((n) => bus.publish('a', n)));
    await advance(5);
    expect((await receipts).map(({ outcomes }) => outcomes)).toEqual([
      { handled: 1 },
      { handled: 1 },
      { backpressureDropped: 1, handled: 1 },
    ]);
  });

  it("drops a handler's own publish too, since nothing is free", async () => {
    const { bus, log } = rig({ maxConcurrentDispatches: 1 });
    bus.on('a', async (_, ctx) => log.push((await ctx.publish('b', 0)).outcomes));
    bus.on('b', () => {}, { backpressure: 'drop_newest' });
    await bus.publish('a', 0);
    expect(log).toEqual([{ backpressureDropped: 1 }]);
  });

  it.each([
    [{ debounceMs: 10 }, [[1, 10]]],
    [{ throttleMs: 3 }, [[1, 0]]],
  ])('lets a dropped event touch no window: %j', async (options, expected) => {
    const { bus, log, clock, advance } = rig({ maxConcurrentDispatches: 1 });
    bus.on('a', ({ data }) => log.push([data, clock.now()]), { ...options, backpressure: 'drop_newest' });
    bus.on('hog', (_, ctx) => ctx.sleep(5));
    await bus.publish('a', 1);
    void bus.publish('hog', 0);
    await advance(4);
    expect((await bus.publish('a', 2)).outcomes).toEqual({ backpressureDropped: 1 });
    await advance(20);
    expect(log).toEqual(expected);
  });

  it('holds no slot for a window, and makes a debounced handler wait for one', async () => {
    const { bus, log, clock, advance } = rig({ maxConcurrentDispatches: 1 });
    bus.on('a', ({ data }) => log.push([data, clock.now()]), { debounceMs: 5 });
    bus.on('hog', (_, ctx) => ctx.sleep(20));
    await bus.publish('a', 1);
    expect((await bus.publish('a', 2)).outcomes).toEqual({ deferred: 1 });
    expect(bus.stats().inFlight).toBe(0);
    void bus.publish('hog', 0);
    await advance(20);
    expect(log).toEqual([[2, 20]]);
  });

  it('counts a delivery that waits for a slot as running', async () => {
    const { bus } = rig({ maxConcurrentDispatches: 1 });
    bus.on('hog', never);
    bus.on('a', () => {}, { mode: 'single' });
    void bus.publish('hog', 0);
    void bus.publish('a', 1);
    expect((await bus.publish('a', 2)).outcomes).toEqual({ suppressed: 1 });
  });

  it('spends once on the first admitted event', async () => {
    const { bus, log, advance } = rig({ maxConcurrentDispatches: 1 });
    bus.on('hog', (_, ctx) => ctx.sleep(1));
    const subscription = bus.on('a', ({ data }) => log.push(data), {
      once: true,
      backpressure: 'drop_newest',
    });
    void bus.publish('hog', 0);
    await bus.publish('a', 1);
    await advance(1);
    await Promise.all([bus.publish('a', 2), bus.publish('a', 3)]);
    expect([log, subscription.closed]).toEqual([[2], true]);
    expect(bus.stats().outcomes).toEqual({ backpressureDropped: 1, handled: 2 });
  });
});

it('throttles each key, and holds no timer for it', async () => {
  const { bus, log, clock, advance } = rig();
  bus.on('*', ({ data }) => log.push(data), { throttleMs: 10, key: ({ topic }) => topic });
  await Promise.all([bus.publish('a', 1), bus.publish('a', 2), bus.publish('b', 3)]);
  expect(clock.timerCount).toBe(0);
  await advance(10);
  await bus.publish('a', 4);
  expect(log).toEqual([1, 3, 4]);
});

it('keeps a retried delivery at the head of its line, without a slot', async () => {
  const { bus, log, errors, advance } = rig({ maxConcurrentDispatches: 1 });
  bus.on('*', ({ data }) => log.push(data) === 1 && explode(), {
    mode: 'queued',
    key: ({ topic }) => topic,
    retry: { attempts: 2, delayMs: 10 },
  });
  for (const data of 'ABC') void bus.publish('one', data);
  await bus.publish('other', 'X');
  await advance(10);
  expect([log.join(''), errors]).toEqual(['AXABC', []]);
});

describe('endings', () => {
  it.each(['unsubscribe', 'signal'])('cancels what waits at %s, and lets the handler finish', async (how) => {
    const { bus, log, advance } = rig({ maxConcurrentDispatches: 1 });
    const controller = new AbortController();
    const subscription = bus.on('a', (_, ctx) => ctx.sleep(5).then(() => log.push('done')), {
      signal: controller.signal,
    });
    const receipts = Promise.all([bus.publish('a', 1), bus.publish('a', 2)]);
    if (how === 'signal') controller.abort();
    else subscription.unsubscribe();
    await advance(5);
    expect((await receipts).map(({ outcomes }) => outcomes)).toEqual([{ handled: 1 }, { cancelled: 1 }]);
    expect([log, bus.stats().listeners]).toEqual([['done'], []]);
  });

  it('keeps the slot of an aborted promise until it times out, and the first outcome stands', async () => {
    const { bus, errors, advance } = rig();
    bus.on('a', ({ data }) => (data === 1 ? never() : undefined), { mode: 'restart', timeoutMs: 10 });
    await Promise.all([bus.publish('a', 1), bus.publish('a', 2)]);
    expect(bus.stats().inFlight).toBe(1);
    await advance(10);
    expect(bus.stats()).toMatchObject({ inFlight: 0, outcomes: { cancelled: 1, handled: 1 } });
    expect(errors).toEqual([]);
  });

  it('frees the slot of an aborted Observable at once', () => {
    const { bus } = rig({ maxConcurrentDispatches: 1 });
    bus.on('a', () => NEVER, { mode: 'restart' });
    void bus.publish('a', 1);
    void bus.publish('a', 2);
    expect(bus.stats()).toMatchObject({ inFlight: 1, waiting: 0, outcomes: { cancelled: 1 } });
  });

  it('aborts at the timeout, frees the slot and the key, and does not retry', async () => {
    const { bus, log, errors, advance } = rig({ maxConcurrentDispatches: 1, handlerTimeoutMs: 10 });
    bus.on('a', ({ data }, ctx) => (log.push(ctx.signal), data === 1 && never()), {
      mode: 'queued',
      retry: { attempts: 3 },
    });
    void bus.publish('a', 1);
    void bus.publish('a', 2);
    await advance(10);
    expect(bus.stats().outcomes).toEqual({ timedOut: 1, handled: 1 });
    expect(errors).toEqual([expect.any(HandlerTimeoutError)]);
    expect((log as AbortSignal[]).map(({ reason }) => reason)).toEqual([errors[0], undefined]);
  });

  it('times out on the real clock too', async () => {
    const bus = createBus({ handlerTimeoutMs: 1, onError() {} });
    bus.on('a', never);
    expect((await bus.publish('a', 1)).outcomes).toEqual({ timedOut: 1 });
  });
});

it.each(['where', 'key'])('fails a delivery whose %s returns a promise', async (option) => {
  const { bus, errors, log } = rig();
  bus.on('a', () => log.push('ran'), { [option]: async () => explode() });
  expect((await bus.publish('a', 1)).outcomes).toEqual({ failed: 1 });
  expect([String(errors), log]).toEqual([`TypeError: ${option} must not return a promise`, []]);
});

it('drops at shutdown the sleeps that outlived their handlers', async () => {
  const { bus, clock } = rig();
  bus.on('a', (_, ctx) => Promise.race([Promise.resolve(), ctx.sleep(30_000)]));
  await bus.publish('a', 1);
  await bus.shutdown();
  expect(clock.timerCount).toBe(0);
});

it('times a handler out after the clock was set back', async () => {
  let offset = 3_600_000;
  const { clock, advance } = rig();
  const { bus } = rig({
    scheduler: { now: () => clock.now() + offset, schedule: clock.schedule.bind(clock) },
  });
  bus.on('a', never, { timeoutMs: 50 });
  void bus.publish('a', 1);
  offset = 0;
  await advance(100);
  expect(bus.stats().outcomes).toEqual({ timedOut: 1 });
});

it('reports activity, holders and counts', async () => {
  const { bus, log, advance } = rig({ maxConcurrentDispatches: 1 });
  bus.on('a', (_, ctx) => ctx.sleep(5), { name: 'slow' });
  bus.activity$.subscribe((record) => log.push(record));
  void bus.publish('a', 1);
  void bus.publish('a', 2);
  await advance(6);
  expect(bus.running()).toMatchObject([{ listener: 'slow', topic: 'a', since: 5, waitingOn: 'sleep' }]);
  expect(bus.stats()).toEqual({
    ...{ slots: 1, inFlight: 1, waiting: 0, backlog: 1, backgroundTasks: 0, inlineFallbacks: 0, refused: 0 },
    saturations: 1,
    outcomes: { handled: 1 },
    listeners: [
      {
        name: 'slow',
        pattern: 'a',
        backpressure: 'block',
        mode: 'parallel',
        received: 2,
        pending: 1,
        outcomes: { handled: 1 },
      },
    ],
  });
  await advance(4);
  expect(log).toMatchObject(
    [0, 5].map((waitMs) => ({ listener: 'slow', outcome: 'handled', waitMs, runMs: 5 })),
  );
});

it.each<[(bus: any) => unknown, RegExp]>([
  [() => createBus({ maxConcurrentDispatches: 0 }), /maxConcurrentDispatches must be a whole number/],
  [() => createBus({ maxBacklogs: 1 } as never), /unknown option 'maxBacklogs'; allowed: .*maxBacklog/],
  [() => createBus({ handlerTimeoutMs: 2 ** 31 }), /handlerTimeoutMs/],
  [(bus) => bus.on('', explode), /pattern/],
  [(bus) => bus.on('a'), /handler/],
  [(bus) => bus.on('a', async function* () {}), /handler must be a function, and no generator/],
  [() => createBus({ scheduler: { schedule: explode } as never }), /scheduler/],
  [() => createBus({ interceptor: { handle: 'later' } as never }), /interceptor/],
  [(bus) => bus.on('a', explode, { mode: 'serial' }), /mode must be one of 'parallel'.*got 'serial'/],
  [(bus) => bus.on('a', explode, { retry: {} }), /attempts/],
  [(bus) => bus.on('a', explode, { priority: NaN }), /priority/],
  [(bus) => bus.stream('a', { mode: 'single' }), /mode/],
  [(bus) => bus.stream('a', { mode: null }), /mode must be one of.*got null/],
  [(bus) => bus.publish('a', 1, { backround: true }), /backround/],
  [(bus) => bus.publish(7), /topic/],
  [(bus) => bus.connect(7), /source/],
  [(bus) => bus.shutdown({ timeout: 1 }), /timeoutMs/],
])('names a wrong option, %#', async (call, message) => {
  await expect(async () => call(rig().bus)).rejects.toThrow(message);
});
