import { describe, expect, it } from 'vitest';
import { latch, never, rig, settle } from '../../../test/support/core.js';
import { BacklogFullError, BusClosedError, TaskTracker } from '../index.js';

const background = { background: true };

describe('background', () => {
  it.each([
    [{ maxBackgroundTasks: 2 }, 2],
    [{ maxBackgroundTasks: 0 }, 0],
    [{ maxBacklog: 6 }, 3],
    [{ maxBacklog: 6, maxBackgroundTasks: null }, 5],
  ])('runs inline at its ceiling, and loses nothing: %j', async (options, headroom) => {
    const { bus } = rig(options);
    const { opened, open } = latch();
    bus.on('a', () => opened);
    const receipts = [1, 2, 3, 4, 5].map((n) => bus.publish('a', n, background));
    expect(bus.stats()).toMatchObject({
      inFlight: 5,
      backgroundTasks: headroom,
      inlineFallbacks: 5 - headroom,
    });
    await Promise.all(receipts.slice(0, headroom));
    open();
    expect((await Promise.all(receipts)).filter(({ delivery }) => delivery === 'background')).toHaveLength(
      headroom,
    );
    await bus.idle();
    expect(bus.stats()).toMatchObject({ backgroundTasks: 0, outcomes: { handled: 5 } });
  });

  it('has a tracker that only reports', () => {
    const tracker = new TaskTracker(1);
    expect(tracker.atCapacity).toBe(false);
    tracker.start();
    tracker.start();
    expect([tracker.maxPending, tracker.pending, tracker.atCapacity]).toEqual([1, 2, true]);
  });
});

describe('the backlog', () => {
  it('refuses an event whole, before any listener sees it', async () => {
    const { bus } = rig({ maxBacklog: 3 });
    bus.on('a', never);
    bus.on('a', never);
    void bus.publish('a', 1);
    void bus.publish('a', 2);
    await expect(bus.publish('a', 3)).rejects.toThrow(BacklogFullError);
    expect(bus.stats()).toMatchObject({
      backlog: 4,
      refused: 1,
      listeners: [{ received: 2 }, { received: 2 }],
    });
  });

  it('refuses a handler at twice the limit, which ends recursion that piles up', async () => {
    const { bus, errors } = rig({ maxBacklog: 5, maxConcurrentDispatches: 1 });
    bus.on('a', ({ data }, ctx) => ctx.publish('a', data + 1));
    await bus.publish('a', 1);
    expect(bus.stats()).toMatchObject({ refused: 1, outcomes: { handled: 9, failed: 1 } });
    expect(errors).toEqual([expect.any(BacklogFullError)]);
  });

  it('counts the events that await their fan-out', async () => {
    const { bus, log } = rig({ maxBacklog: 5 });
    bus.on('a', (_, ctx) => {
      for (let n = 0; n < 20; n++) ctx.publish('b', n).catch(() => {});
    });
    bus.on('b', ({ data }) => log.push(data));
    await bus.publish('a', 0);
    expect([log.length, bus.stats().refused]).toEqual([9, 11]);
  });
});

describe('shutdown', () => {
  it("refuses outsiders, takes handlers' publishes, fires debounces and drains", async () => {
    const { bus, log, clock, advance } = rig();
    bus.on('a', (_, ctx) => ctx.sleep(5).then(() => ctx.publish('b', 'late')));
    bus.on('b', ({ data }) => log.push([data, clock.now()]), { debounceMs: 1000 });
    void bus.publish('a', 0);
    await bus.publish('b', 'early');
    const closed = bus.shutdown();
    await expect(bus.publish('a', 0)).rejects.toThrow(BusClosedError);
    await advance(5);
    expect(await closed).toEqual({ drained: true, cancelled: 0 });
    expect(await bus.shutdown()).toEqual({ drained: true, cancelled: 0 });
    expect(log).toEqual([
      ['early', 0],
      ['late', 5],
    ]);
    expect(clock.timerCount).toBe(0);
    expect(() => bus.on('a', never)).toThrow(BusClosedError);
  });

  it('cancels the rest at its timeout', async () => {
    const { bus, log, clock, advance } = rig({ maxConcurrentDispatches: 1 });
    bus.on('a', (_, { signal }) => (log.push(signal), never()));
    const receipts = Promise.all([1, 2, 3].map((n) => bus.publish('a', n)));
    const closed = bus.shutdown({ timeoutMs: 10 });
    await advance(10);
    expect(await closed).toEqual({ drained: false, cancelled: 3 });
    expect((await receipts).map(({ outcomes }) => outcomes.cancelled)).toEqual([1, 1, 1]);
    expect(log).toMatchObject([{ aborted: true }]);
    expect([clock.timerCount, bus.stats().inFlight]).toEqual([0, 0]);
  });

  it('treats a handler that has ended as an outsider', async () => {
    const { bus, log } = rig();
    const { opened, open } = latch();
    bus.on('a', (_, ctx) => void opened.then(() => ctx.publish('b', 0)).catch((error) => log.push(error)));
    bus.on('hog', never);
    await bus.publish('a', 0);
    void bus.publish('hog', 0);
    void bus.shutdown();
    open();
    await settle();
    expect(log).toEqual([expect.any(BusClosedError)]);
  });
});

it('lets an interceptor wrap both ends, and pass something between them', async () => {
  const seen: unknown[] = [];
  const { bus } = rig({
    interceptor: {
      publish: (event, next) => ((event.extensions = { tag: 'x' }), next()),
      handle: (event, { name }, next) => (seen.push(name, event.extensions), next()),
    },
  });
  bus.on('a', () => seen.push('ran'));
  await bus.publish('a', 0);
  expect(seen).toEqual(['a', { tag: 'x' }, 'ran']);
});
