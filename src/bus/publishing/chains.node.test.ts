// Chains of events that have no end, or a great depth.
import { concatMap, map, NEVER, type Subject } from 'rxjs';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { collectGarbage } from '../../../test/support/garbage.js';
import { never, range, rig } from '../../../test/support/core.js';
import { internalsOf } from '../internals.js';
import { createBus } from '../index.js';

afterEach(() => vi.restoreAllMocks());

const ignore = () => {};
const other = { ping: 'pong', pong: 'ping' };

/** Each adds a listener that calls `work`, and passes the event on without waiting. */
const players = {
  'synchronous handlers': (bus, work) =>
    bus.on(['ping', 'pong'], ({ topic }, ctx) => void ctx.publish(other[topic], work()).catch(ignore)),
  'async handlers': (bus, work) =>
    bus.on(['ping', 'pong'], async ({ topic }, ctx) => {
      await Promise.resolve();
      ctx.publish(other[topic], work()).catch(ignore);
    }),
  'background publishes': (bus, work) =>
    bus.on(['ping', 'pong'], async ({ topic }) => {
      bus.publish(other[topic], work(), { background: true }).catch(ignore);
    }),
  'handlers that publish after their end': (bus, work) =>
    bus.on(['ping', 'pong'], ({ topic }) => {
      void Promise.resolve().then(() => bus.publish(other[topic], work()).catch(ignore));
    }),
  'a queued listener': (bus, work) =>
    bus.on(['ping', 'pong'], async ({ topic }, ctx) => void ctx.publish(other[topic], work()).catch(ignore), {
      mode: 'queued',
    }),
  'an epic': (bus, work) =>
    bus
      .from(['ping', 'pong'])
      .pipe(
        concatMap(async ({ topic }) => other[topic]),
        map((topic) => ({ topic, data: work() })),
      )
      .publish(),
};

describe.each(Object.keys(players))('an endless chain of %s', (name) => {
  /** Each link takes a millisecond. Resolves when there have been `links`. */
  async function play(links: number) {
    let now = performance.now();
    vi.spyOn(performance, 'now').mockImplementation(() => now);
    const bus = createBus({ onError: ignore });
    const payloads: WeakRef<object>[] = [];
    let [inTurn, mostInTurn] = [0, 0];
    await new Promise<void>((resolve, reject) => {
      players[name](bus, () => {
        now++;
        if (inTurn++ === 0) setImmediate(() => (inTurn = 0));
        if (inTurn > 1000) throw (reject(new Error('The chain holds the thread')), new Error());
        mostInTurn = Math.max(mostInTurn, inTurn);
        const payload = {};
        if (payloads.push(new WeakRef(payload)) === links) setImmediate(resolve);
        return payload;
      });
      void bus.publish('ping', {});
    });
    return { bus, payloads, mostInTurn };
  }

  it('gives the event loop a turn for each 10 ms, keeps few of its events, and ends at shutdown', async () => {
    const { bus, payloads, mostInTurn } = await play(500);
    collectGarbage();
    const kept = payloads.slice(0, 400).filter((payload) => payload.deref()).length;
    await bus.shutdown({ timeoutMs: 0 });
    const count = payloads.length;
    await bus.idle();
    expect(mostInTurn).toBeLessThanOrEqual(22);
    expect(kept).toBeLessThanOrEqual(2);
    expect(payloads.length).toBeLessThanOrEqual(count + 1);
  });
});

it.each(['signal', 'shutdown'])(
  'cancels a chain of 3,000 signals by its %s, with no recursion',
  async (how) => {
    const { bus, errors, advance } = rig();
    const controller = new AbortController();
    let deepest = 0;
    bus.on('page', async ({ data }, ctx) => {
      deepest = data;
      await (data < 3000 ? ctx.publish('page', data + 1, { signal: ctx.signal }) : never());
    });
    void bus.publish('page', 1, { signal: controller.signal });
    await advance(0);
    expect(deepest).toBe(3000);
    if (how === 'signal') controller.abort();
    else void bus.shutdown({ timeoutMs: 0 });
    await advance(0);
    expect([bus.stats().outcomes, errors]).toEqual([{ cancelled: 3000 }, []]);
  },
);

it('tells no idle connection of a publish', async () => {
  const { bus } = rig();
  const silent = { [Symbol.asyncIterator]: () => ({ next: never }) };
  for (const n of range(10)) void bus.connect(n % 2 ? NEVER : (silent as any));
  await bus.publish('a', 1);
  expect((internalsOf(bus).workEnded$ as Subject<void>).observed).toBe(false);
});
