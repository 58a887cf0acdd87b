import { setImmediate as nextTurn } from 'node:timers/promises';
import { createBus } from 'headgate';
import { it } from 'vitest';
import { latch } from '../support/core.js';
import { busOn, uniqueName, unobservedBusOn, until, type Server } from './support.js';
import { transportFor } from './transport-for.js';

const PREFETCH = 100;

/** `heldByBroker` asks the broker itself how many messages of the backlog it has handed out. */
export function backlogTest(server: Server, size: number, heldByBroker?: (name: string) => Promise<number>) {
  it(`holds no more than prefetch of a backlog of ${size}`, async (t) => {
    const name = uniqueName();
    const founder = createBus({ transport: transportFor(server.url, name, { group: name }) });
    await founder.start();
    await founder.shutdown();
    const publisher = busOn(t, transportFor(server.url, name), {
      maxBackgroundTasks: 5000,
    });
    for (let n = 0; n < size; n++) await publisher.bus.publish('n', n, { background: true });
    await publisher.bus.idle();

    const { bus, transport } = unobservedBusOn(
      t,
      transportFor(server.url, name, { group: name, prefetch: PREFETCH }),
    );
    const blocked = latch();
    let [most, mostOut] = [0, 0];
    bus.on('n', async () => {
      most = Math.max(most, bus.stats().backlog);
      mostOut = Math.max(mostOut, transport.stats().unacknowledged);
      await blocked.opened;
      await nextTurn();
    });
    await bus.start();
    await until(() => bus.stats().backlog >= PREFETCH);
    if (heldByBroker) t.expect(await heldByBroker(name)).toBe(PREFETCH);
    t.expect([transport.stats().received, bus.stats().backlog]).toEqual([PREFETCH, PREFETCH]);

    blocked.open();
    await until(() => transport.stats().acknowledged >= 10_000);
    t.expect(most).toBeLessThanOrEqual(PREFETCH);
    // The next messages are taken while the acknowledgements of the last are on their way.
    t.expect(mostOut).toBeLessThanOrEqual(3 * PREFETCH);
  });
}
