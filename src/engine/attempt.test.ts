import { createSemaphore, gate, listen, mode } from 'headgate/operators';
import { concatMap, defer, finalize, NEVER, observable, of, Subject, timer, using } from 'rxjs';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { rig } from '../../test/support/core.js';

const boom = new Error('boom');
const explode = () => {
  throw boom;
};

afterEach(() => vi.restoreAllMocks());

describe.each(['at once', 'later'])('work that ends %s', (when) => {
  const ways = {
    concatMap: (work) => of(1, 2).pipe(concatMap(work)).subscribe(),
    gate: (work) =>
      of(1, 2)
        .pipe(gate(createSemaphore(1), work))
        .subscribe(),
    mode: (work) => of(1, 2).pipe(mode('queued', work)).subscribe(),
    listen: (work) =>
      of(1, 2)
        .pipe(listen(createSemaphore(1), work))
        .subscribe(),
    'bus.on': (work, bus) => {
      bus.on('a', ({ data }) => work(data));
      for (const n of [1, 2]) void bus.publish('a', n);
    },
  };

  it.each(Object.keys(ways))('is torn down before the next begins, under %s', async (way) => {
    const { bus, clock, log, advance } = rig({ maxConcurrentDispatches: 1 });
    const work = (n: number) =>
      defer(() => (log.push(`open ${n}`), when === 'later' ? timer(1, clock) : of(0))).pipe(
        finalize(() => log.push(`close ${n}`)),
      );
    ways[way](work, bus);
    await advance(5);
    expect(log).toEqual(['open 1', 'close 1', 'open 2', 'close 2']);
  });
});

it('lets five queued handlers take one lock in turn', async () => {
  const { bus, clock, advance } = rig();
  let locked = false;
  function lock() {
    if (locked) throw new Error('locked');
    locked = true;
    return { unsubscribe: () => void (locked = false) };
  }
  bus.on('a', () => using(lock, () => timer(1, clock)), { mode: 'queued' });
  for (let n = 0; n < 5; n++) void bus.publish('a', n);
  await advance(10);
  expect(bus.stats().outcomes).toEqual({ handled: 5 });
});

describe('a teardown that throws', () => {
  it('is reported, and changes no outcome', async () => {
    const { bus, clock, errors, advance } = rig({ maxConcurrentDispatches: 1 });
    bus.on('a', () => timer(1, clock).pipe(finalize(explode)));
    for (const n of [1, 2]) void bus.publish('a', n);
    await advance(5);
    expect(errors).toEqual([boom, boom]);
    expect(bus.stats()).toMatchObject({ inFlight: 0, outcomes: { handled: 2 } });
  });

  it('keeps neither the other inners of a gate from theirs, nor their slots from other pipelines', () => {
    const reported = vi.spyOn(console, 'error').mockImplementation(() => {});
    const semaphore = createSemaphore(3);
    const log: unknown[] = [];
    const inner = (n: number) => NEVER.pipe(finalize(n === 3 ? explode : () => log.push(n)));
    const subscription = of(1, 2, 3).pipe(gate(semaphore, inner)).subscribe();
    of('other')
      .pipe(gate(semaphore, (value) => of(value)))
      .subscribe((value) => log.push(value));
    subscription.unsubscribe();
    expect(log).toEqual(['other', 2, 1]);
    expect(semaphore).toMatchObject({ inUse: 0, waiting: 0 });
    expect(reported).toHaveBeenCalledExactlyOnceWith(boom);
  });

  it('does not end the wake in which it happens', () => {
    vi.spyOn(console, 'error').mockImplementation(() => {});
    const semaphore = createSemaphore(1);
    const first = new Subject();
    const log: unknown[] = [];
    of(1)
      .pipe(gate(semaphore, () => first))
      .subscribe();
    of(2)
      .pipe(gate(semaphore, (n) => of(n).pipe(finalize(explode))))
      .subscribe();
    of(3)
      .pipe(gate(semaphore, (n) => of(n)))
      .subscribe((n) => log.push(n));
    first.complete();
    expect(log).toEqual([3]);
  });
});

describe("a handler's result", () => {
  it('is run to its end if it is an async generator object, and fails with it', async () => {
    const { bus, log } = rig();
    async function* steps(fails: boolean) {
      yield log.push('first');
      if (fails) throw boom;
      log.push('last');
    }
    bus.on('a', ({ data }) => steps(data));
    expect((await bus.publish('a', false)).outcomes).toEqual({ handled: 1 });
    expect((await bus.publish('a', true)).outcomes).toEqual({ failed: 1 });
    expect(log).toEqual(['first', 'last', 'first']);
  });

  it('gets one warning if it is an interop Observable, and none if it is a stream or a store', async () => {
    const { bus, warnings } = rig();
    const subscribe = vi.fn();
    bus.on('a', () => ({ [observable]: () => ({ subscribe }) }), { name: 'foreign' });
    bus.on('a', () => ({ subscribe, [Symbol.asyncIterator]: subscribe }));
    for (const n of [1, 2]) expect((await bus.publish('a', n)).outcomes).toEqual({ handled: 2 });
    expect(subscribe).not.toHaveBeenCalled();
    expect(warnings).toMatchObject([
      { code: 'interop', message: expect.stringMatching(/'foreign'.*from\(\)/) },
    ]);
  });
});

it('runs everything at once on an endless semaphore', () => {
  const semaphore = createSemaphore(Infinity);
  of(1, 2, 3)
    .pipe(gate(semaphore, () => NEVER))
    .subscribe();
  expect(semaphore).toMatchObject({ inUse: 3, waiting: 0 });
});
