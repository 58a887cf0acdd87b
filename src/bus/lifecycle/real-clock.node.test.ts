import { getEventListeners } from 'node:events';
import { debounce, mode } from 'headgate/operators';
import { createTransport } from 'headgate/transport';
import { firstValueFrom, ReplaySubject } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { latch, never, rig } from '../../../test/support/core.js';
import { createBus } from '../index.js';

afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

describe('a drain', () => {
  /** Returns the function by which a handler takes time. */
  function holdTheClock() {
    let now = performance.now();
    vi.spyOn(performance, 'now').mockImplementation(() => now);
    return (ms: number) => void (now += ms);
  }

  it.each([
    ['a queued line', (flow, work) => flow.listen(work, { mode: 'queued' })],
    ['the slots', (flow, work) => flow.listen(work)],
    [
      "a flow's mode",
      (flow, work) => flow.pipe(mode('queued', (event) => work(event) ?? [0])).listen(() => {}),
    ],
    [
      "a flow's windows",
      (flow, work) =>
        flow.pipe(debounce(60_000, { key: ({ id }) => id })).listen((event) => void work(event)),
    ],
  ])('of %s gives the event loop a turn for each 10 ms', async (_, listen) => {
    const take = holdTheClock();
    const bus = createBus({ maxConcurrentDispatches: 1 });
    const first = latch();
    let [inTurn, mostInTurn] = [0, 0];
    function work({ data }) {
      if (data === 0) return first.opened;
      take(1);
      if (inTurn++ === 0) setImmediate(() => (inTurn = 0));
      mostInTurn = Math.max(mostInTurn, inTurn);
    }
    listen(bus.from('a'), work);
    for (let n = 0; n < 500; n++) void bus.publish('a', n);
    first.open();
    await bus.shutdown();
    expect(bus.stats().outcomes).toEqual({ handled: 500 });
    expect(mostInTurn).toBeLessThanOrEqual(22);
  });

  it('keeps its order, and starts no timeout before the call', async () => {
    const take = holdTheClock();
    const bus = createBus<Record<string, number>>({ maxConcurrentDispatches: 8 });
    const first = latch();
    const seen: unknown[] = [];
    const runs: number[] = [];
    bus.activity$.subscribe(({ topic, runMs }) => topic === 'a' && runs.push(runMs));
    bus.on('hold', () => first.opened);
    bus.on('a', ({ data }) => {
      take(4);
      seen.push(data);
      // Some come while the last of the backlog waits for its turn, and slots are free.
      if (data >= 10 && data < 20) void Promise.resolve().then(() => bus.publish('a', data + 10));
    });
    for (let n = 0; n < 8; n++) void bus.publish('hold', n);
    for (let n = 0; n < 20; n++) void bus.publish('a', n);
    first.open();
    await bus.idle();
    await bus.shutdown();
    expect(seen).toEqual(Array.from({ length: 30 }, (_, n) => n));
    expect(new Set(runs)).toEqual(new Set([4]));
  });
});

describe.each([3_600_000, -3_600_000])('after the system clock has moved by %i ms', (jump) => {
  function moveClock() {
    const { now } = Date;
    vi.spyOn(Date, 'now').mockImplementation(() => now() + jump);
  }

  it('a new timeout fires, an old one is not early, and events have the wall time', async () => {
    const bus = createBus({ onError() {} });
    const times: number[] = [];
    bus.on('long', never);
    bus.on('short', ({ time }) => (times.push(time), never()), { timeoutMs: 5 });
    void bus.publish('long', 0);
    moveClock();
    const before = Date.now();
    expect((await bus.publish('short', 0)).outcomes).toEqual({ timedOut: 1 });
    expect(bus.stats().inFlight).toBe(1);
    expect(times[0]! >= before && times[0]! <= Date.now()).toBe(true);
    await bus.shutdown({ timeoutMs: 0 });
  });

  it('a send that the broker does not confirm times out', async () => {
    const transport = createTransport({ name: 'Silent', connect: never }, { sendTimeoutMs: 5 });
    const bus = createBus({ transport, onWarning() {} });
    const first = bus.publish('a', 1);
    moveClock();
    const sends = await Promise.allSettled([first, bus.publish('a', 2)]);
    for (const { reason } of sends as PromiseRejectedResult[]) expect(reason.message).toContain('in 5 ms');
    await bus.shutdown({ timeoutMs: 0 });
  });

  it('the stall warning comes', async () => {
    const warnings = new ReplaySubject();
    const bus = createBus({
      maxConcurrentDispatches: 1,
      stallWarningMs: 5,
      onWarning: (warning) => warnings.next(warning),
    });
    bus.on('a', never);
    for (const n of [1, 2]) void bus.publish('a', n);
    moveClock();
    expect(await firstValueFrom(warnings)).toMatchObject({ code: 'stall' });
    await bus.shutdown({ timeoutMs: 0 });
  });
});

it("follows a test runner's fake timers", async () => {
  vi.useFakeTimers();
  const bus = createBus({ onError() {} });
  bus.on('a', never, { timeoutMs: 60_000 });
  void bus.publish('a', 0);
  await vi.advanceTimersByTimeAsync(59_999);
  expect(bus.stats().outcomes).toEqual({});
  await vi.advanceTimersByTimeAsync(1);
  expect(bus.stats().outcomes).toEqual({ timedOut: 1 });
});

it("lets RxJS's TestScheduler run to its end with a stuck delivery", () => {
  const scheduler = new TestScheduler(() => {});
  const { bus, warnings } = rig({ scheduler, maxConcurrentDispatches: 1, handlerTimeoutMs: null });
  scheduler.run(() => {
    bus.on('a', never);
    for (const n of [1, 2]) void bus.publish('a', n);
  });
  expect(warnings.map(({ code }) => code)).toEqual(['stall', 'stall', 'stall']);
});

it('adds one abort listener to a signal, however many sleeps or listeners share it', () => {
  const { bus, log } = rig();
  const { signal } = new AbortController();
  for (let n = 0; n < 20; n++) bus.on('other', () => {}, { signal });
  bus.on('a', (_, ctx) => {
    for (let n = 0; n < 20; n++) void ctx.sleep(1);
    log.push(getEventListeners(ctx.signal, 'abort').length);
  });
  void bus.publish('a', 0);
  expect([getEventListeners(signal, 'abort').length, ...log]).toEqual([1, 1]);
});

it('gives everyone who waits for idle one promise', () => {
  const { bus } = rig();
  bus.on('a', never);
  void bus.publish('a', 0);
  expect(bus.idle()).toBe(bus.idle());
});
