import { readFileSync } from 'node:fs';
import { transportConformance, type TransportCapabilities } from 'headgate/testing';
import { beforeAll, expect, it } from 'vitest';
import { bundle, openSite, PATIENCE, run, worker, type OpenProfile, type Tab } from './site.js';

const capabilities: TransportCapabilities = {
  keepsEventsWithoutGroup: true,
  totalOrder: true,
  keyAffinity: false,
  countsDeliveries: false,
  individualAcks: true,
  isolatesCrashes: false,
  managesGroups: true,
  lanes: true,
  skipsBlockedKeys: true,
  keepsFailureCounts: true,
};

export function conformanceCases(openProfile: OpenProfile) {
  it('passes every case', { timeout: 600_000 }, async () => {
    const script = await bundle(`import { indexedDbTransport } from 'headgate/browser';
      import { transportConformance } from '../../src/testing/conformance/index.js';
      export const cases = transportConformance({
        createTransport: (options, name) => indexedDbTransport({ ...options, name }),
        capabilities: ${JSON.stringify(capabilities)},
        timeoutMs: 120_000,
      });`);
    const names = transportConformance({ createTransport: () => undefined!, capabilities }).map(
      ({ name }) => name,
    );
    const left = names.entries();
    const results: Record<string, string> = {};
    // Each runner has a site of its own, so that a case which holds 5,000 locks does not slow the others.
    async function runCases() {
      const tab = await (await openSite(openProfile, script)).openTab();
      for (const [index, name] of left)
        results[name] = await run(tab, `return cases[${index}].run().then(() => 'passed', String)`);
    }
    await Promise.all([runCases(), runCases(), runCases()]);
    expect(results).toEqual(Object.fromEntries(names.map((name) => [name, 'passed'])));
  });
}

/** A page's bus. `work(handler, options)` starts it with one listener, which first logs each event's data. */
export const bundleQueue = () =>
  bundle(`import { createBus } from 'headgate';
    import { indexedDbTransport, online$ } from 'headgate/browser';
    import { map } from 'rxjs';
    export { online$ };
    export const offline$ = online$.pipe(map((online) => !online));
    export { deleteDB, openDB } from 'idb';
    export const log = [];
    export const warnings = [];
    export const transport = indexedDbTransport({ name: 'test', group: 'sync', redeliveryDelayMs: 10 });
    export const bus = createBus({ transport, onError() {}, onWarning: (it) => warnings.push(it.code + ': ' + it.message) });
    export const never = () => new Promise(() => {});
    export function work(handler = () => {}, options = {}) {
      bus.on('job', (event) => (log.push(event.data), handler(event)), { name: 'work', ...options });
      return bus.start();
    }`);

export const logs = (tab: Tab, expected: unknown[]) =>
  expect.poll(() => tab.evaluate('log'), PATIENCE).toEqual(expected);

export const isDrained = (tab: Tab) =>
  expect
    .poll(() => tab.evaluate('transport.depth()'), PATIENCE)
    .toMatchObject({ waiting: 0, unacknowledged: 0, retrying: 0 });

/** The message with which a publish is rejected. */
export const refusalOf = (tab: Tab, data = '0') =>
  run(
    tab,
    `return bus.publish('job', ${data}).then(() => 'stored', (error) => error.code + ': ' + error.message)`,
  );

/** What the conformance suite, which runs in one page, cannot show. */
export function indexedDbCases(openProfile: OpenProfile) {
  let script: string;
  beforeAll(async () => void (script = await bundleQueue()));
  const site = () => openSite(openProfile, script);

  it('keeps what was published before any start, and counts no reload against a message', async () => {
    const tab = await (await site()).openTab();
    await run(tab, `for (const n of [1, 2, 3]) await bus.publish('job', n)`);
    for (let reloads = 0; reloads < 7; reloads++) {
      await tab.reload();
      await run(tab, 'await work(never)');
      await logs(tab, [1, 2, 3]);
    }
    await tab.reload();
    await run(tab, 'await work()');
    await isDrained(tab);
    expect(await run(tab, 'return [log, warnings, await transport.deadLetters.list()]')).toEqual([
      [1, 2, 3],
      [],
      [],
    ]);
  });

  it.each([
    ['is closed', (tab: Tab) => tab.close()],
    ['goes to another page', (tab: Tab) => tab.evaluate(`void setTimeout(() => location.assign('/other'))`)],
  ])('leaves a key to the tab that has it, and takes over with no timer when that %s', async (_, leave) => {
    const { openTab } = await site();
    const [first, second] = [await openTab(), await openTab()];
    const queued = `{ mode: 'queued', key: ({ key }) => key }`;
    await run(first, `await work(never, ${queued}); await bus.publish('job', 'a1', { key: 'a' })`);
    await logs(first, ['a1']);
    await run(second, `await work(undefined, ${queued}); await bus.publish('job', 'a2', { key: 'a' })`);
    await run(second, 'await transport.depth(); setTimeout = setInterval = () => 0');
    expect(await second.evaluate('log')).toEqual([]);
    await leave(first);
    await logs(second, ['a1', 'a2']);
  });

  it("handles each event in one tab or worker, and a key's events in order and one at a time", async () => {
    const { openTab } = await site();
    const tabs = [await openTab(), await openTab()];
    // The lock is the judge: it finds an overlap, and puts all reports in one order.
    const start = (
      who: string,
    ) => `work(({ key, data }) => navigator.locks.request('key ' + key, { ifAvailable: true }, async (lock) => {
        const db = await openDB('judge', 1, { upgrade: (db) => db.createObjectStore('runs', { autoIncrement: true }) });
        await db.add('runs', { key, data: lock ? data : 'overlap', who: '${who}' });
      }), { mode: 'queued', key: ({ key }) => key })`;
    await run(tabs[0], `await ${start('first')}`);
    await run(tabs[1], `await ${start('second')}`);
    await run(
      tabs[1],
      `await new Promise((started) => (${worker(`${start('worker')}.then(() => postMessage(0))`)}.onmessage = started))`,
    );
    await run(tabs[0], `for (let n = 0; n < 120; n++) await bus.publish('job', n, { key: String(n % 12) })`);
    await isDrained(tabs[0]);

    const runs: any[] = await run(tabs[0], `return (await openDB('judge')).getAll('runs')`);
    const expected = Array.from({ length: 120 }, (_, n) => n).sort((a, b) => (a % 12) - (b % 12));
    expect(runs.toSorted((a, b) => a.key - b.key).map(({ data }) => data)).toEqual(expected);
    expect(new Set(runs.map(({ who }) => who)).size).toBeGreaterThan(1);
  });

  it('says that the database was deleted, does not block that, and goes on with a new one', async () => {
    const { openTab } = await site();
    const [tab, other] = [await openTab(), await openTab()];
    await run(tab, `await work(); await bus.publish('job', 1)`);
    await isDrained(tab);
    await run(other, `await deleteDB('headgate:test')`);
    await run(tab, `await bus.publish('job', 2)`);
    await logs(tab, [1, 2]);
    expect(await tab.evaluate('warnings')).toContainEqual(
      expect.stringMatching(/^lost: .*the database was deleted/),
    );
    expect(await tab.evaluate('transport.depth()')).toMatchObject({ listeners: [{ name: 'work' }] });
  });

  it('lets a newer version upgrade the database, and then says to reload', async () => {
    const { openTab } = await site();
    const [old, newer] = [await openTab(), await openTab()];
    await run(old, `await work(never); await bus.publish('job', 1)`);
    await run(newer, `self.db = await openDB('headgate:test', 2)`);
    expect(await refusalOf(old)).toMatch(/^refused: .*a newer version of the page has upgraded the database/);
    expect(await newer.evaluate(`db.count('entries')`)).toBe(1);
  });

  it('names a blocked upgrade, and has lost nothing once that is given up', async () => {
    const { openTab } = await site();
    const [tab, other] = [await openTab(), await openTab()];
    await run(tab, `await bus.publish('job', 1)`);
    // Firefox does not always send the `blocked` event, so nothing here waits for it.
    await run(
      other,
      `self.stubborn = await openDB('headgate:test');
      const upgrade = (_db, _from, _to, tx) => (tx.done.catch(() => {}), tx.abort());
      openDB('headgate:test', 2, { upgrade }).catch(() => {});`,
    );
    await expect
      .poll(
        () =>
          run(
            tab,
            `return new Promise((it) => transport.state$.subscribe(({ error }) => it(error?.message)))`,
          ),
        PATIENCE,
      )
      .toContain('an upgrade or a deletion of the database is blocked');
    await run(other, 'stubborn.close()');
    await run(tab, 'await work()');
    await logs(tab, [1]);
  });

  it('opens what version 1 stored', async () => {
    const tab = await (await site()).openTab();
    await run(
      tab,
      `const { groups, entries } = ${readFileSync(new URL('indexed-db-1.json', import.meta.url), 'utf8')};
      const db = await openDB('headgate:test', 1, {
        upgrade(db) {
          db.createObjectStore('groups', { keyPath: 'id' });
          db.createObjectStore('entries', { keyPath: ['group', 'lane', 'id', 'line'] }).createIndex('line', ['group', 'lane', 'line']);
        },
      });
      for (const group of groups) await db.put('groups', group);
      for (const { message, ...entry } of entries)
        await db.put('entries', { ...entry, message: { ...message, body: new TextEncoder().encode(message.body) } });
      db.close();
      await work(undefined, { mode: 'queued' });`,
    );
    await logs(tab, ['retrying', 'waiting']);
    await isDrained(tab);
    expect(await tab.evaluate('transport.deadLetters.list()')).toMatchObject([{ event: { data: 'dead' } }]);
  });
}
