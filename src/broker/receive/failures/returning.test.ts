import { mergeMap } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { latch, rig } from '../../../../test/support/core.js';
import { memoryTransport } from '../../../adapters/memory/index.js';
import { batch, createSemaphore, debounce, gate } from '../../../operators/index.js';
import { faultsOf } from '../../faults.js';

const HOUR = 3_600_000;

describe('an event that is in a gate when its connection is lost', () => {
  /** The first pass through the gate lasts until `open`. */
  async function scene(prefetch: number, windowMs: number) {
    const transport = memoryTransport({ prefetch });
    const { bus, advance, log } = rig({ transport });
    const { opened, open } = latch();
    let passes = 0;
    bus
      .from('a')
      .pipe(
        gate(createSemaphore(5), async (event) => {
          if (passes++ === 0) await opened;
          return event;
        }),
        debounce(windowMs),
      )
      .listen(({ data }) => {
        if (log.push(data) === 1) throw new Error('not yet');
      });
    bus.on('b', ({ data }) => log.push(data));
    await bus.start();
    await bus.publish('a', 'a');
    await advance(1);
    faultsOf(transport).disconnect();
    await advance(1000);
    open();
    await advance(1);
    return { bus, advance, log };
  }

  it('does not go on to fill prefetch from within a window', async () => {
    const { bus, advance, log } = await scene(1, HOUR);
    await bus.publish('b', 'b');
    await advance(1000);
    expect(log).toEqual(['b']);
  });

  it("does not go on to take its redelivery's place, where its failure could not be stored", async () => {
    const { advance, log } = await scene(10, 5000);
    await advance(HOUR);
    expect(log).toEqual(['a', 'a']);
  });
});

it.each([
  [1, { mode: 'restart' }],
  [2, { mode: 'restart' }],
  [1, { mode: 'single' }],
  [1, { mode: 'queued', maxQueued: 0 }],
] as const)(
  'a batch of %i under %j is not dropped for its own run from a lost connection',
  async (size, options) => {
    const transport = memoryTransport();
    const { bus, advance, log } = rig({ transport });
    bus
      .from('a')
      .pipe(batch({ size, maxWaitMs: HOUR }))
      .listen(async (events, ctx) => {
        const isFirst = log.push(events.length) === 1;
        await ctx.sleep(5000);
        if (isFirst) throw new Error('not yet');
      }, options);
    await bus.start();
    for (let n = 0; n < size; n++) await bus.publish('a', n);
    await advance(1);
    faultsOf(transport).disconnect();
    await advance(HOUR);
    expect([log, bus.stats().outcomes.handled]).toEqual([[size, size], size]);
  },
);

it('a redelivery whose own values overflow its line does not come again for ever', async () => {
  const transport = memoryTransport();
  const { bus, advance, log } = rig({ transport });
  bus
    .from('a')
    .pipe(mergeMap(() => ['first', 'second']))
    .listen(
      async (part) => {
        if (log.push(part) === 1) throw new Error('not yet');
      },
      { mode: 'queued', maxQueued: 0 },
    );
  await bus.start();
  await bus.publish('a', 0);
  await advance(60_000);
  expect(log).toEqual(['first', 'first']);
  expect(bus.stats().outcomes).toMatchObject({ failed: 1, queueDropped: 1 });
});
