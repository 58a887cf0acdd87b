import { readFileSync } from 'node:fs';
import { it, type TestContext } from 'vitest';
import { commit, write } from './admin.js';
import { expectFirstReleaseIsHandled } from '../first-release.js';
import { busOn, uniqueName, until, type Server } from '../support.js';
import { transportFor } from '../transport-for.js';

/**
 * Each fixture has the records and commits that a release left for the topic `NAME` and the group `GROUP`. Its
 * listeners were `bill`, which failed, and `mail`. An event's data says what had become of it.
 */
async function restore(server: Server, fixture: string) {
  const name = uniqueName();
  const text = readFileSync(new URL(`fixtures/${fixture}.jsonl`, import.meta.url), 'utf8');
  const lines = text
    .replace(/NAME|GROUP/g, name)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  await write(
    server,
    lines.filter(({ group }) => !group),
  );
  for (const { group, ...place } of lines) if (group) await commit(server, group, [place]);
  return name;
}

export function storedTests(server: Server) {
  async function shopOf(t: TestContext, fixture: string, options = {}) {
    const name = await restore(server, fixture);
    const shop = busOn(t, transportFor(server.url, name, { group: name, ...options }));
    const runs: string[] = [];
    const topics = { bill: 'order.placed', mail: 'order.placed', pay: 'order.refunded' };
    for (const [name, topic] of Object.entries(topics))
      shop.bus.on(topic, ({ data }) => void runs.push(`${name}: ${data.replace(/\.+/, '')}`), { name });
    return { ...shop, runs };
  }

  it('handles the events, replays and dead letters that 712d715 stored', async (t) => {
    await expectFirstReleaseIsHandled(t, await shopOf(t, '712d715'), 'A-1');
  });

  it.for(['earliest', 'latest'])(
    'handles the events, retries and dead letters that 0aa0e72 stored, with auto.offset.reset=%s',
    async (reset, t) => {
      const { bus, transport, runs } = await shopOf(t, '0aa0e72', { driver: { 'auto.offset.reset': reset } });
      t.expect(await transport.depth()).toMatchObject({ waiting: 2, retrying: 2, deadLetters: 2 });
      t.expect(await transport.deadLetters.list()).toMatchObject([
        { event: { data: 'dead' }, key: 'A-1', listener: { name: 'bill' }, error: 'bill: declined' },
        { event: { data: 'split'.padEnd(1955, '.') } },
      ]);
      await transport.deadLetters.replay();
      await bus.start();
      await until(() => runs.length >= 7);
      await bus.shutdown();
      t.expect(runs.toSorted()).toEqual([
        ...['dead', 'replayed', 'retry', 'split', 'waiting'].map((data) => `bill: ${data}`),
        'mail: waiting',
        'pay: set aside',
      ]);
      t.expect(await transport.depth()).toMatchObject({ waiting: 0, retrying: 0, deadLetters: 0 });
    },
  );

  it('goes on from the crash counts that 0aa0e72 stored', async (t) => {
    const { bus, transport, runs } = await shopOf(t, '0aa0e72-crashes');
    await bus.start();
    await until(() => runs.length >= 2 && transport.stats().deadLettered > 0);
    t.expect(await transport.deadLetters.list()).toMatchObject([{ event: { data: 'poison' }, attempts: 5 }]);
    t.expect(runs).toEqual(['bill: after', 'mail: after']);
  });
}
