import { createSemaphore, listen } from 'headgate/operators';
import { range } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { never, rig } from '../../../test/support/core.js';
import { backoff, PermanentError } from '../index.js';

const boom = new Error('boom');

describe.each([
  ['a burst of 10,000', 10_000, (_, ctx) => ctx.sleep(20), 4000],
  ['50 hung calls', 50, never, 600_000],
])('behind %s, an alarm', (_, count, busy, plainWait) => {
  it.each([
    ['waits', {}, {}, plainWait],
    ['with a reserved slot waits 0 ms', {}, { reservedSlots: 1 }, 0],
    ['waits 0 ms if the busy listener has a concurrency', { concurrency: 10 }, {}, 0],
  ])('%s', async (_name, busyOptions, alarmOptions, wait) => {
    const { bus, clock, log, advance } = rig();
    bus.on('busy', busy, busyOptions);
    bus.on('smoke', () => log.push(clock.now()), { priority: 100, ...alarmOptions });
    for (let n = 0; n < count; n++) void bus.publish('busy', n);
    void bus.publish('smoke', true);
    await advance(wait);
    expect(log).toEqual([wait]);
    expect(bus.stats().saturations > 0).toBe(!('concurrency' in busyOptions));
  });
});

it('runs uploads at exactly 4, and at 2 for a host', async () => {
  const { bus, advance } = rig();
  const running: string[] = [];
  const peak = { all: 0, host: 0 };
  bus.on(
    'upload',
    async ({ data: host }, ctx) => {
      running.push(host);
      peak.all = Math.max(peak.all, running.length);
      peak.host = Math.max(peak.host, running.filter((other) => other === host).length);
      await ctx.sleep(10);
      running.splice(running.indexOf(host), 1);
    },
    { concurrency: 4, keyConcurrency: 2, key: ({ data }) => data },
  );
  for (const host of 'aaaaaabbbbbbcccccc') void bus.publish('upload', host);
  expect(bus.listeners()[0]!.waitingFor).toEqual({ keyConcurrency: 12, concurrency: 2 });
  await advance(100);
  expect([peak, bus.stats().outcomes]).toEqual([{ all: 4, host: 2 }, { handled: 18 }]);
});

it('applies maxQueued to the line of a concurrency', async () => {
  const { bus, log, advance } = rig();
  bus.on('a', ({ data }, ctx) => (log.push(data), ctx.sleep(1)), {
    concurrency: 2,
    maxQueued: 1,
    overflow: 'drop_oldest',
  });
  for (const n of [1, 2, 3, 4]) void bus.publish('a', n);
  await advance(5);
  expect([log, bus.stats().outcomes]).toEqual([[1, 2, 4], { handled: 3, queueDropped: 1 }]);
});

describe('rateLimit', () => {
  it('charges all of 20 orders, five a second, and holds no slot meanwhile', async () => {
    const { bus, clock, log, advance } = rig();
    bus.on('order', () => log.push(clock.now()), { rateLimit: { limit: 5, perMs: 1000 } });
    for (let n = 0; n < 20; n++) void bus.publish('order', n);
    expect(bus.stats()).toMatchObject({ inFlight: 0, waiting: 0, backlog: 15 });
    await advance(3000);
    expect(log).toEqual([0, 1000, 2000, 3000].flatMap((time) => Array(5).fill(time)));
    expect(clock.timerCount).toBe(0);
  });

  it('holds after a saturation', async () => {
    const { bus, clock, log, advance } = rig({ maxConcurrentDispatches: 1 });
    bus.on('busy', (_, ctx) => ctx.sleep(5000));
    bus.on('order', () => log.push(clock.now()), { rateLimit: { limit: 2, perMs: 1000 } });
    void bus.publish('busy', 0);
    for (let n = 0; n < 4; n++) void bus.publish('order', n);
    await advance(9000);
    expect(log).toEqual([5000, 5000, 6000, 6000]);
  });

  it('reaches listen too', async () => {
    const { clock, log, advance } = rig();
    const options = { rateLimit: { limit: 1, perMs: 10 }, scheduler: clock };
    range(3)
      .pipe(listen(createSemaphore(5), () => log.push(clock.now()), options))
      .subscribe();
    await advance(50);
    expect(log).toEqual([0, 10, 20]);
  });
});

it('starts waiters when the slots are raised, and lets handlers finish when they are lowered', async () => {
  const { bus, advance } = rig({ maxConcurrentDispatches: 1 });
  bus.on('a', (_, ctx) => ctx.sleep(10));
  for (let n = 0; n < 6; n++) void bus.publish('a', n);
  bus.setSlots(3);
  expect(bus.stats()).toMatchObject({ slots: 3, inFlight: 3 });
  bus.setSlots(1);
  expect(bus.stats()).toMatchObject({ slots: 1, inFlight: 3 });
  await advance(10);
  expect(bus.stats()).toMatchObject({ inFlight: 1, waiting: 2, saturations: 1 });
  expect(() => bus.setSlots(0)).toThrow('slots must be a whole number, 1 or more');
});

it.each([
  ['no interceptor', undefined],
  ['an interceptor that awaits each publish', { publish: (_, next) => next().then((receipt) => receipt) }],
])(
  'runs at most twice the slots when handlers do not await their publishes, with %s',
  async (_, interceptor) => {
    const { bus, advance } = rig({ maxConcurrentDispatches: 2, ...(interceptor && { interceptor }) });
    let peak = 0;
    bus.on('page', async ({ data }, ctx) => {
      peak = Math.max(peak, bus.stats().inFlight);
      if (data < 300) void bus.publish('page', data + 1).catch(() => {});
      await ctx.sleep(10);
    });
    void bus.publish('page', 0);
    await advance(10_000);
    expect(bus.stats().outcomes).toEqual({ handled: 301 });
    expect(peak).toBeLessThanOrEqual(4);
  },
);

it('does not grow the stack along a chain of handlers that each return their publish', async () => {
  const { bus } = rig({ maxConcurrentDispatches: 1 });
  bus.on('page', ({ data }, ctx) => data > 0 && ctx.publish('page', data - 1));
  bus.on('book', async (_, ctx) => {
    await ctx.publish('page', 3000);
  });
  bus.on('shelf', (_, ctx) => ctx.publish('book', 0));
  await bus.publish('shelf', 0);
  expect(bus.stats().outcomes).toEqual({ handled: 3003 });
});

describe('retry', () => {
  async function attemptsUnder(retry, error: unknown = boom) {
    const { bus, clock, log, errors, advance } = rig();
    bus.on('a', (_, ctx) => (log.push([ctx.attempt, clock.now()]), Promise.reject(error)), { retry });
    void bus.publish('a', 0);
    await advance(1000);
    expect(bus.stats().outcomes).toEqual({ failed: 1 });
    return { log, errors };
  }

  it('asks a function for each pause', async () => {
    const { log } = await attemptsUnder({
      attempts: 3,
      delayMs: (attempt, error) => (error === boom ? attempt * 10 : 0),
    });
    expect(log).toEqual([
      [1, 0],
      [2, 10],
      [3, 30],
    ]);
  });

  it('stops at a PermanentError, and where `when` says no', async () => {
    expect((await attemptsUnder({ attempts: 3 }, new PermanentError('bad'))).log).toHaveLength(1);
    expect((await attemptsUnder({ attempts: 9, when: (_, attempt) => attempt < 2 })).log).toHaveLength(2);
  });

  it("reports a policy that fails, and ends with the handler's error", async () => {
    const { errors } = await attemptsUnder({ attempts: 3, delayMs: () => NaN });
    expect(errors).toEqual([expect.objectContaining({ message: expect.stringContaining('delayMs') }), boom]);
  });

  it('backs off by doubling, with jitter, within its bounds', () => {
    const delay = backoff({ minMs: 100, maxMs: 1000 });
    for (const [attempt, least, most] of [
      [1, 100, 200],
      [2, 200, 400],
      [3, 400, 800],
      [2000, 500, 1000],
    ]) {
      const pauses = Array.from({ length: 50 }, () => delay(attempt!));
      expect(pauses.filter((ms) => ms < least! || ms > most!)).toEqual([]);
      expect(new Set(pauses).size).toBeGreaterThan(1);
    }
  });
});
