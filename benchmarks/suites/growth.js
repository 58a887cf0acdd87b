// Work whose cost for each item must not grow with the number of items.
import { createBus } from 'headgate';
import { batch } from 'headgate/operators';
import { VirtualClock } from 'headgate/testing';
import { groupBy, mergeAll, mergeMap } from 'rxjs';
import { countedHandlers, timeEach } from '../measure.js';

export const rounds = 5;

/** Of the warm-up and of the timed run. With one, the compiler's work is most of what is timed. */
const PASSES = 4;

/** Each calls `handler` `size` times. */
const scenarios = {
  async chain(size, handler) {
    const bus = createBus();
    bus.on('log', handler, { mode: 'queued' });
    bus.on('step', async ({ data }, ctx) => {
      await Promise.all([ctx.publish('log', data), ctx.publish('log', data)]);
      if (data + 2 < size) await ctx.publish('step', data + 2);
    });
    await bus.publish('step', 0);
  },

  async waiters(size, handler) {
    const bus = createBus({ maxConcurrentDispatches: 1 });
    bus.on('job', async () => {});
    const waiter = (_, data) => (void bus.publish('job', data), bus.idle().then(handler));
    await Promise.all(Array.from({ length: size }, waiter));
  },

  async items(size, handler) {
    const bus = createBus({ ambientContext: false });
    bus
      .from('row')
      .pipe(batch({ size, maxWaitMs: 60_000 }), mergeAll())
      .listen(handler);
    for (let data = 0; data < size; data++) void bus.publish('row', data);
    await bus.idle();
  },

  async groups(size, handler) {
    const bus = createBus({ ambientContext: false });
    const batched = (group) => group.pipe(batch({ size: 10, maxWaitMs: 60_000 }));
    bus
      .from('row')
      .pipe(
        groupBy(({ data }) => data),
        mergeMap(batched),
      )
      .listen(handler);
    for (let data = 0; data < size; data++) void bus.publish('row', data);
    await bus.shutdown({ timeoutMs: null });
  },

  retries(size, handler) {
    const clock = new VirtualClock();
    const bus = createBus({ scheduler: clock });
    const refusal = new Error('Not yet');
    const retry = { attempts: 2, delayMs: 60_000 };
    bus.on(
      'job',
      (_, { attempt }) => {
        if (attempt === 1) throw refusal;
        void handler();
      },
      { retry },
    );
    for (let data = 0; data < size; data++) void bus.publish('job', data);
    while (clock.fireNext());
  },
};

/** Every size does the same number of items in all. */
export async function measure({ scenario, size, total }, scale) {
  const handlers = countedHandlers();
  const handler = handlers.make();
  async function work() {
    for (let done = 0; done < PASSES * total; done += size) await scenarios[scenario](size * scale, handler);
  }
  await work();
  const cost = await timeEach(PASSES * total * scale, work);
  handlers.expect(2 * PASSES * total * scale);
  return cost;
}

export const rows = [
  ['A chain of 10,000 publishes that writes to a `queued` listener', 'chain', 20_000],
  ['8,000 waiters for `idle()`', 'waiters', 8000],
  ['A `batch` of 20,000 through `mergeAll`', 'items', 20_000],
  ['A shutdown with 4,000 groups that each hold a `batch`', 'groups', 4000],
  ['48,000 retries on a virtual clock', 'retries', 48_000],
].map(([work, scenario, total]) => ({
  work,
  ours: { scenario, size: total, total },
  peer: { scenario, size: total / 4, total },
  peerName: 'itself, at a quarter of the size',
}));
