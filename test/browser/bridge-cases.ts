import { beforeAll, expect, it } from 'vitest';
import { bundle, openSite, PATIENCE, run, worker, type OpenProfile } from './site.js';

/** What only a browser can show of `bridge`. Its rules are tested beside its source. */
export function bridgeCases(openProfile: OpenProfile) {
  let script: string;
  beforeAll(async () => {
    script = await bundle(`import { createBus } from 'headgate';
      export { bridge } from 'headgate/browser';
      export const bus = createBus({ maxConcurrentDispatches: 1 });
      export const log = [];
      bus.on('note', ({ data }) => void log.push(data));`);
  });

  it('brings an event to each of three tabs once', async () => {
    const { openTab } = await openSite(openProfile, script);
    const tabs = [await openTab(), await openTab(), await openTab()];
    for (const tab of tabs) await run(tab, `bridge(bus, new BroadcastChannel('tabs'))`);
    const expected: number[] = [];
    for (const [index, publisher] of tabs.entries()) {
      await run(publisher, `await bus.publish('note', ${index})`);
      expected.push(index);
      for (const tab of tabs) await expect.poll(() => tab.evaluate('log'), PATIENCE).toEqual(expected);
    }
  });

  it('waits for a worker that is still loading, and lets it reply', async () => {
    const tab = await (await openSite(openProfile, script)).openTab();
    const doubler = worker(`setTimeout(() => {
      bus.on('job', ({ data }, ctx) => ctx.publish('note', data * 2));
      bridge(bus, self);
    })`);
    await run(tab, `bridge(bus, ${doubler}); for (const n of [1, 2, 3]) await bus.publish('job', n)`);
    await expect.poll(() => tab.evaluate('log'), PATIENCE).toEqual([2, 4, 6]);
  });

  it('frees a publisher whose worker is terminated', async () => {
    const tab = await (await openSite(openProfile, script)).openTab();
    const stuck = worker(`bus.on('job', () => new Promise(() => {})); bridge(bus, self)`);
    const outcomes = await run(
      tab,
      `const stuck = ${stuck};
      bridge(bus, stuck);
      await bus.publish('first', 0);
      const published = bus.publish('job', 1);
      stuck.terminate();
      return (await published).outcomes;`,
    );
    expect(outcomes).toEqual({ cancelled: 1 });
  });

  it('joins tabs through a shared worker, which a closed tab does not hold up', async () => {
    const { openTab } = await openSite(openProfile, script);
    const hub = worker(`onconnect = ({ ports }) => bridge(bus, ports[0])`, 'SharedWorker');
    const tabs = [await openTab(), await openTab(), await openTab()];
    for (const tab of tabs) await run(tab, `bridge(bus, ${hub}.port); await bus.publish('joined', 0)`);
    await run(tabs[0], `await bus.publish('note', 1)`);
    await tabs[2].close();
    await run(tabs[0], `await bus.publish('note', 2)`);
    expect([await tabs[0].evaluate('log'), await tabs[1].evaluate('log')]).toEqual([
      [1, 2],
      [1, 2],
    ]);
  });
}
