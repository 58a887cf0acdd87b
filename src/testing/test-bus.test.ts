import { asyncScheduler, bufferTime, debounceTime, firstValueFrom, interval, map, take, timer } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { backoff } from '../bus/index.js';
import { internalsOf } from '../bus/internals.js';
import { createTestBus } from './test-bus.js';

const outcomes = (bus) => bus.deliveries.map(({ listener, data, outcome }) => [listener, data, outcome]);

describe('createTestBus', () => {
  it('moves time only when told to, and records each delivery with its data', async () => {
    const bus = createTestBus({ startTime: 1000 });
    bus.on('typed', (_, ctx) => ctx.sleep(50), { name: 'search', debounceMs: 300 });
    await bus.publish('typed', 'h');
    await bus.publish('typed', 'hi');
    await bus.advance(349);
    expect(outcomes(bus)).toEqual([['search', 'h', 'debounced']]);
    await bus.advance(1);
    expect(bus.deliveries[1]).toMatchObject({ data: 'hi', outcome: 'handled', time: 1350, runMs: 50 });
  });

  it("makes backoff's pauses the same in every run", async () => {
    const bus = createTestBus({ onError() {} });
    const times: number[] = [];
    const retry = { attempts: 4, delayMs: backoff({ minMs: 100, maxMs: 500 }) };
    bus.on('charge', () => Promise.reject(times.push(bus.scheduler.now())), { retry });
    await bus.publish('charge', 1, { background: true });
    await bus.advance(10_000);
    expect(times).toEqual([0, 200, 600, 1100]);
  });

  it('records events that nobody listens to, and adds no listener of its own', async () => {
    const { publish, events, stats } = createTestBus();
    await publish('unheard', 1);
    expect(events).toMatchObject([{ topic: 'unheard', data: 1, time: 0 }]);
    expect(stats().listeners).toEqual([]);
  });

  it('saturates: block waits, drop_newest drops, and the release lets the waiting run', async () => {
    const bus = createTestBus();
    bus.on('*', () => {}, { name: 'alarm' });
    bus.on('*', () => {}, { name: 'meter', backpressure: 'drop_newest' });
    const release = bus.saturate();
    const published = bus.publish('reading', 1);
    await bus.advance(100);
    expect(outcomes(bus)).toEqual([['meter', 1, 'backpressureDropped']]);
    release();
    expect((await published).outcomes).toEqual({ backpressureDropped: 1, handled: 1 });
    expect((await bus.publish('reading', 2)).outcomes).toEqual({ handled: 2 });
  });

  it('takes the slots of running handlers as they end', async () => {
    const bus = createTestBus({ maxConcurrentDispatches: 1 });
    bus.on('slow', (_, ctx) => ctx.sleep(10));
    bus.on('reading', () => {}, { backpressure: 'drop_newest' });
    void bus.publish('slow', 0);
    bus.saturate();
    await bus.advance(10);
    expect((await bus.publish('reading', 1)).outcomes).toEqual({ backpressureDropped: 1 });
  });

  it('gives back no more than it took, when released early or twice', async () => {
    const bus = createTestBus({ maxConcurrentDispatches: 1 });
    bus.on('slow', (_, ctx) => ctx.sleep(10));
    void bus.publish('slow', 0);
    const release = bus.saturate();
    release();
    release();
    void bus.publish('slow', 1);
    expect(bus.stats()).toMatchObject({ inFlight: 1, waiting: 1 });
    await bus.advance(20);
    expect(bus.stats().outcomes).toEqual({ handled: 2 });
  });

  it("has RxJS's timers follow its clock in flows, handlers and connected sources", async () => {
    const bus = createTestBus();
    const seen = [];
    const note = (what) => () => seen.push(`${bus.scheduler.now()} ${what}`);
    void bus.connect(
      interval(1000).pipe(
        take(2),
        map((data) => ({ topic: 'tick', data })),
      ),
    );
    bus.from('tick').pipe(debounceTime(5000)).listen(note('quiet'));
    bus.from('tick').pipe(bufferTime(3000), take(1)).listen(note('buffer'));
    bus.on('typed', async () => {
      await Promise.resolve();
      await firstValueFrom(timer(500)).then(note('waited'));
    });
    void bus.publish('typed', 'h');
    await bus.advance(10_000);
    expect(seen).toEqual(['500 waited', '3000 buffer', '7000 quiet']);
  });

  it("leaves the test's own timers, and another bus's, alone", async () => {
    const buses = [createTestBus(), createTestBus()];
    for (const bus of buses)
      bus
        .from('n')
        .pipe(debounceTime(100))
        .listen(() => {});
    for (const bus of buses) await bus.publish('n', 1);
    await buses[0].advance(100);
    expect(buses.map(({ deliveries }) => deliveries.length)).toEqual([1, 0]);
    expect(asyncScheduler.now()).toBeGreaterThan(Date.UTC(2025));
    expect(await firstValueFrom(timer(0))).toBe(0);
  });

  it('is a bus that apps can use', () => {
    expect(internalsOf(createTestBus()).backlog.full).toBe(false);
  });

  it.each([
    [null, /options must be an object/],
    [{ startTime: '2026' }, /startTime must be a time in milliseconds/],
    [{ scheduler: {} }, /scheduler must be left out/],
    [{ slots: 1 }, /unknown option 'slots'/],
  ])('refuses the options %j', (options, message) => {
    expect(() => createTestBus(options)).toThrow(message);
  });
});
