import { BehaviorSubject, Subject } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { latch, range, rig, settle } from '../../../test/support/core.js';

describe('pauseWhile', () => {
  it('keeps deliveries in order, deferred, with no slot and no timeout', async () => {
    const { bus, log, advance } = rig({ maxConcurrentDispatches: 1 });
    const paused = new BehaviorSubject(true);
    bus.on('a', ({ data }) => void log.push(data), { pauseWhile: paused, timeoutMs: 10 });
    for (const n of range(3)) expect((await bus.publish('a', n)).outcomes).toEqual({ deferred: 1 });
    await advance(1000);
    expect(bus.stats()).toMatchObject({ inFlight: 0, backlog: 3 });
    expect(bus.listeners()[0]).toMatchObject({ paused: true, waitingFor: { pause: 3 } });

    paused.next(false);
    await bus.idle();
    expect([log, bus.stats().outcomes]).toEqual([[0, 1, 2], { handled: 3 }]);
  });

  it('lets a running handler finish, and calls back those that wait for a slot', async () => {
    const { bus, log } = rig({ maxConcurrentDispatches: 1 });
    const paused = new Subject<boolean>();
    const first = latch();
    bus.on('a', ({ data }) => (log.push(data), first.opened), { pauseWhile: paused });
    const receipts = range(3).map((n) => bus.publish('a', n));
    paused.next(true);
    first.open();
    expect((await Promise.all(receipts)).map(({ outcomes }) => outcomes)).toEqual([
      { handled: 1 },
      { deferred: 1 },
      { deferred: 1 },
    ]);
    expect(log).toEqual([0]);

    paused.next(false);
    await bus.idle();
    expect(log).toEqual([0, 1, 2]);
  });

  it('starts no retry', async () => {
    const { bus, log, advance } = rig();
    const paused = new Subject<boolean>();
    function handler(_, { attempt }) {
      log.push(attempt);
      if (attempt === 1) throw new Error('Offline');
    }
    bus.on('a', handler, { pauseWhile: paused, retry: { attempts: 2, delayMs: 10 } });
    void bus.publish('a', 0);
    paused.next(true);
    await advance(1000);
    expect(log).toEqual([1]);
    paused.next(false);
    await bus.idle();
    expect(log).toEqual([1, 2]);
  });

  it('ends at an error, which is reported, and stands after a completion', async () => {
    const { bus, log, errors } = rig();
    const [failing, ending] = [new BehaviorSubject(true), new BehaviorSubject(true)];
    bus.on('a', () => void log.push('failing'), { pauseWhile: failing });
    bus.on('a', () => void log.push('ending'), { pauseWhile: ending });
    await bus.publish('a', 0);
    failing.error('broken');
    ending.complete();
    await settle();
    expect([log, errors]).toEqual([['failing'], ['broken']]);
  });

  it('has its deliveries cancelled at once by a shutdown, which says so', async () => {
    const { bus } = rig();
    bus.on('a', () => {}, { pauseWhile: new BehaviorSubject(true), mode: 'queued' });
    for (const n of range(3)) await bus.publish('a', n);
    expect(await bus.shutdown()).toEqual({ drained: false, cancelled: 3 });
  });

  it('lets in the event that ends the pause, though the backlog is full', async () => {
    const { bus } = rig({ maxBacklog: 8 });
    const paused = new BehaviorSubject(true);
    bus.on('a', () => {}, { pauseWhile: paused });
    bus.on('online', () => paused.next(false));
    for (const n of range(8)) void bus.publish('a', n);
    await expect(bus.publish('a', 8)).rejects.toThrow('maxBacklog is 8');
    await bus.publish('online', undefined);
    await bus.idle();
    expect(bus.stats().outcomes).toEqual({ handled: 9 });
  });
});

describe('keyRateLimit', () => {
  it.each([undefined, 1])('paces each key alone, with a concurrency of %s', async (concurrency) => {
    const { bus, clock, log, advance } = rig();
    bus.on('a', ({ data }) => void log.push(`${data} at ${clock.now()}`), {
      key: ({ data }) => data[0],
      keyRateLimit: { limit: 2, perMs: 100 },
      concurrency,
    });
    for (const name of ['a1', 'a2', 'a3', 'a4', 'a5', 'b1']) void bus.publish('a', name);
    expect(bus.listeners()[0]!.waitingFor).toEqual({ keyRateLimit: 3 });
    await advance(1000);
    expect(log).toEqual(['a1 at 0', 'a2 at 0', 'b1 at 0', 'a3 at 100', 'a4 at 100', 'a5 at 200']);
    expect(clock.timerCount).toBe(0);
  });
});
