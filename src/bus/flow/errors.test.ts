import { batch, createSemaphore, gate, mode } from 'headgate/operators';
import * as rx from 'rxjs';
import { describe, expect, it } from 'vitest';
import { flowRig, range, settle } from '../../../test/support/core.js';

const boom = new Error('boom');
const unless = (bad) => (value) => {
  if (value === bad) throw boom;
  return value;
};

describe('an error in a flow', () => {
  it("fails one of a thousand events in concatMap's queue", async () => {
    const { bus, log, errors, listen, send } = flowRig();
    listen(rx.concatMap(async (n) => unless(5)(n)));
    send(...range(1000));
    await bus.idle();
    expect([bus.stats().outcomes, errors, log.length]).toEqual([{ handled: 999, failed: 1 }, [boom], 999]);
  });

  it('leaves observeOn the events that it passes on before the error', async () => {
    const { bus, clock, log, listen, send, advance } = flowRig();
    listen(rx.map(unless(2)), rx.observeOn(clock, 5), rx.retry());
    send(1, 2);
    await advance(20);
    expect([log, bus.stats().outcomes]).toEqual([[1], { handled: 1, failed: 1 }]);
  });

  it('still holds an event that goes through connect again after a retry', async () => {
    const { bus, log, listen, send } = flowRig();
    const twoWays = (shared) =>
      rx.merge(shared.pipe(rx.map(unless(2)), rx.ignoreElements()), shared.pipe(rx.toArray()));
    listen(rx.connect(twoWays), rx.retry());
    send(1, 2);
    await settle();
    await bus.shutdown();
    expect([log, bus.stats().outcomes]).toEqual([[[1]], { handled: 1, failed: 1 }]);
  });

  it('lets sibling requests finish', async () => {
    const { bus, listen, send, after, advance } = flowRig();
    listen(rx.mergeMap((n: number) => after(n === 3 ? 1 : 10, n).pipe(rx.map(unless(3)))));
    send(...range(10));
    await advance(10);
    expect(bus.stats().outcomes).toEqual({ handled: 9, failed: 1 });
  });

  it.each([[[]], [[1]]])('leaves a join its side input, which starts with %j', async (first) => {
    const { bus, log, listen, send } = flowRig();
    const rate = bus.observe('rate').pipe(
      rx.map(({ data }) => data),
      rx.startWith(...first),
    );
    listen(
      rx.withLatestFrom(rate),
      rx.map(([order, now]) => order.total * now),
    );
    await bus.publish('rate', 3);
    send(null, ...range(100).map(() => ({ total: 2 })));
    expect([new Set(log), log.length, bus.stats().outcomes.failed]).toEqual([new Set([6]), 100, 1]);
  });

  it('leaves a scan its total, before it and after it', async () => {
    const { log, listen, send, advance, after } = flowRig();
    const sum = () => rx.scan((total, n: number) => total + n, 0);
    listen(
      rx.map(unless(2)),
      sum(),
      rx.concatMap((total) => after(1, unless(4)(total))),
      sum(),
    );
    send(1, 2, 3, 4);
    await advance(5);
    expect(log).toEqual([1, 9]);
  });

  it('is the same in pipe(map, batch) as in map, batch', async () => {
    const { bus, log, listen, send } = flowRig();
    listen(rx.pipe(rx.map(unless(3)), batch({ size: 3, maxWaitMs: 9 })));
    send(1, 2, 3, 4);
    expect([log, bus.stats().outcomes]).toEqual([[[1, 2, 4]], { handled: 3, failed: 1 }]);
  });

  it.each([
    ['batch', () => batch({ size: 100, maxWaitMs: 9 })],
    ['bufferCount', () => rx.bufferCount(100)],
  ])('is that of one item when mergeAll has taken a %s apart', async (_, gather) => {
    const { bus, errors, listen, send } = flowRig();
    listen(gather(), rx.mergeAll(), rx.map(unless(7)));
    send(...range(100));
    expect([errors, bus.stats().outcomes]).toEqual([[boom], { handled: 99, failed: 1 }]);
  });

  it("is the whole batch's when a result only happens to equal its first item", async () => {
    const { bus, listen, send } = flowRig();
    listen(
      rx.bufferCount(2),
      rx.mergeMap(([a, b]) => rx.of(a + b)),
      rx.map(unless(5)),
    );
    send(5, 0);
    expect(bus.stats().outcomes).toEqual({ failed: 2 });
  });

  it.each([
    ['a stock operator', (n) => rx.defer(() => rx.of(unless(1)(n)))],
    ['one of ours', (n) => rx.of(n).pipe(gate(createSemaphore(1), (m) => rx.of(unless(1)(m))))],
  ])("stops the rest of its event's work, when %s raises it", async (_, charge) => {
    const { bus, log, listen, send } = flowRig();
    listen(rx.concatMap((n: number) => rx.concat(charge(n), rx.of(`ship ${n}`))));
    send(1, 2);
    expect([log, bus.stats().outcomes]).toEqual([[2, 'ship 2'], { failed: 1, handled: 1 }]);
  });

  it('says restarted only where a part is subscribed anew, and that keeps its queue', async () => {
    const reports: unknown[] = [];
    const { bus, log, listen, send, after, advance } = flowRig({
      onError: (_, { event, restarted }) => reports.push([event.data, restarted]),
    });
    listen(
      rx.take(5),
      rx.concatMap((n) => after(1, unless(1)(unless(3)(n))).pipe(rx.map(unless(2)))),
    );
    send(...range(7));
    await advance(9);
    expect(reports).toEqual([
      [1, true],
      [2, undefined],
      [3, true],
    ]);
    expect([log, bus.listeners()]).toEqual([[0, 4], []]);
  });

  it('subscribes a failed side input anew, with a growing pause, while events wait', async () => {
    const { bus, log, errors, listen, send, advance } = flowRig();
    let tries = 0;
    const rate = rx.defer(() => (++tries < 5 ? rx.throwError(() => boom) : rx.concat(rx.of(10), rx.NEVER)));
    listen(
      rx.scan((total, n: number) => total + n, 0),
      rx.withLatestFrom(rate),
    );
    send(1, 2);
    expect([tries, log, bus.stats().backlog]).toEqual([2, [], 2]);
    await advance(1000);
    expect([tries, errors.length, log]).toEqual([
      5,
      4,
      [
        [1, 10],
        [3, 10],
      ],
    ]);
  });

  it('of timeout fails the work that it tears down, and the queue goes through again', async () => {
    const { bus, clock, log, listen, send, after, advance } = flowRig();
    listen(
      rx.concatMap((ms) => after(ms, ms)),
      rx.timeout({ each: 10, scheduler: clock }),
    );
    send(50, 1, 2);
    await advance(15);
    expect([log, bus.listeners()[0]!.pending]).toEqual([[1, 2], 0]);
    expect(bus.stats().outcomes.handled).toBe(2);
  });

  it('fails each event that finds its group dead, and no other', async () => {
    const { bus, log, listen, send } = flowRig();
    const perGroup = (group) =>
      group.pipe(
        rx.map(unless(3)),
        rx.catchError(() => rx.EMPTY),
      );
    listen(
      rx.groupBy((n: number) => n % 2),
      rx.mergeMap(perGroup),
    );
    send(1, 2, 3, 4, 5, 6);
    expect([log, bus.stats().outcomes]).toEqual([[1, 2, 4, 6], { handled: 4, failed: 2 }]);
  });

  it('fails the events of a group whose project throws', async () => {
    const { bus, log, listen, send } = flowRig();
    listen(
      rx.groupBy((n: number) => n % 2),
      rx.mergeMap((group: any) => (unless(1)(group.key), group)),
    );
    send(2, 1, 4, 3);
    expect([log, bus.stats().outcomes]).toEqual([[2, 4], { handled: 2, failed: 2 }]);
  });

  it("makes a group's events wait between two tries of its retry", async () => {
    const { bus, log, listen, send, after, advance } = flowRig();
    const perGroup = (group) =>
      group.pipe(
        rx.concatMap((n) => after(1, n).pipe(rx.map(unless(1)))),
        rx.retry({ delay: () => after(10) }),
      );
    listen(
      rx.groupBy((n: number) => n % 2),
      rx.mergeMap(perGroup),
    );
    send(1, 2, 3);
    await advance(5);
    send(4, 5);
    await advance(20);
    expect([log, bus.stats().outcomes]).toEqual([[2, 4, 3, 5], { handled: 4, failed: 1 }]);
  });

  it('loses nothing that groups held when a retry further down takes it', async () => {
    const { bus, log, listen, send, advance } = flowRig();
    listen(
      rx.map(unless(4)),
      rx.groupBy((n: number) => n % 2),
      rx.mergeMap((group: any) => group.pipe(batch({ size: 9, maxWaitMs: 5 }))),
      rx.retry(),
    );
    send(1, 2, 3, 4);
    await advance(5);
    expect([log, bus.stats().outcomes]).toEqual([[[1, 3], [2]], { handled: 3, failed: 1 }]);
  });

  it('reaches a catchError further down, which ends the listener with a warning', async () => {
    const { bus, log, warnings, listen, send, after, advance } = flowRig();
    listen(
      rx.mergeMap((n: number) => after(n, n).pipe(rx.map(unless(2)))),
      rx.catchError(() => rx.of('caught')),
    );
    send(1, 2, 3);
    await advance(5);
    expect([log, bus.stats().outcomes, bus.listeners()]).toEqual([
      [1, 'caught'],
      { handled: 2, failed: 1 },
      [],
    ]);
    expect(warnings).toMatchObject([{ code: 'ended' }]);
  });

  it('does not reach a catchError across a share, nor from one of our operators', async () => {
    const { bus, log, listen, send } = flowRig();
    const caught = rx.catchError(() => rx.of('caught'));
    listen(
      rx.map(unless(1)),
      rx.share(),
      caught,
      mode('queued', async (n) => unless(2)(n)),
      caught,
    );
    send(1, 2, 3);
    await settle();
    expect([log, bus.stats().outcomes]).toEqual([[3], { handled: 1, failed: 2 }]);
  });

  it('in a teardown is reported, and changes no outcome', async () => {
    const { bus, log, errors, listen, send } = flowRig();
    listen(rx.concatMap((n) => rx.of(n).pipe(rx.finalize(() => unless(1)(n)))));
    send(1, 2);
    expect([log, errors, bus.stats().outcomes]).toEqual([[1, 2], [boom], { handled: 2 }]);
  });

  it('while the pipe is put together is thrown by listen', () => {
    const { bus, listen } = flowRig();
    expect(() => listen(() => unless(1)(1))).toThrow(boom);
    expect(bus.listeners()).toEqual([]);
  });
});

describe.each([
  ['debounceTime', (clock) => rx.debounceTime(5, clock), 1],
  ['auditTime', (clock) => rx.auditTime(5, clock), 1],
  ['bufferCount', () => rx.bufferCount(2), 2],
  ['bufferTime', (clock) => rx.bufferTime(5, clock), 2],
])('a value that is coming out of %s', (_, keeper, count) => {
  it('fails, and does not go through again, when its error reaches a retry', async () => {
    const { bus, clock, errors, listen, send, advance } = flowRig();
    let throws = 0;
    const refuse = rx.tap(() => {
      if (++throws < 10) throw new Error('refused');
    });
    listen(keeper(clock), refuse, rx.retry());
    send(1, 2);
    await advance(count === 1 ? 50 : 5);
    expect([throws, errors.length, bus.stats().outcomes.failed, bus.stats().backlog]).toEqual([
      1,
      count,
      count,
      0,
    ]);
  });

  it('is handled when its handler removes the listener', async () => {
    const { bus, clock, send, advance } = flowRig();
    const listener = bus
      .from('a')
      .pipe(keeper(clock))
      .listen(() => listener.unsubscribe());
    send(...[1, 2].slice(0, count));
    await advance(5);
    expect(bus.stats().outcomes).toEqual({ handled: count });
  });
});
