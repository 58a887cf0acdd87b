import { expect, it } from 'vitest';
import { folderWith, startCommand } from '../support/command.js';
import { runOrders } from './example.js';
import { busOn, uniqueName, until, waiting, type Server } from './support.js';
import { transportFor } from './transport-for.js';

export function commandTests(server: Server) {
  it('runs the order example, with one line changed', async () => {
    expect(await runOrders(server.url)).toBe('16 shipped, 4 declined');
  });

  it('headgate dead-letters lists, replays and discards', async (t) => {
    const name = uniqueName();
    const member = busOn(t, transportFor(server.url, name, { group: name, maxDeliveries: 1, prefetch: 1 }));
    const runs: unknown[] = [];
    member.bus.on(
      '*',
      ({ data }) => runs.push(data) <= 2 && Promise.reject(new Error('bad\u001b[2J\u009b')),
      {
        name: 'bill',
      },
    );
    await member.bus.start();
    for (const n of [1, 2]) await member.bus.publish('order\r\u001b[31m', n, { key: 'key' });
    await member.acknowledged(2);
    const [first, second] = member.events.map(({ id }) => id);

    const cwd = folderWith({});
    const run = (...args: string[]) =>
      startCommand(['dead-letters', ...args, '--url', server.url, '--group', name, '--name', name], cwd)
        .ended;
    const { stdout } = await run('list');
    expect(stdout).toContain(`${first}  order\\x0d\\x1b[31m  `);
    expect(stdout).toContain(
      `attempts: 1\n    bill: bad\\x1b[2J\\x9b\n2 dead letters of the group '${name}'\n`,
    );

    expect(await run('discard', '--id', first!, 'nobody')).toMatchObject({
      code: 1,
      stdout: `Discarded 1 dead letter of the group '${name}'\n`,
      stderr: 'headgate: No dead letter has the id nobody\n',
    });
    const json = (await run('list', '--json')).stdout;
    expect(json.trimEnd()).not.toMatch(/\p{Cc}/u);
    expect(JSON.parse(json)).toMatchObject({
      id: second,
      event: { data: 2 },
      error: 'bill: bad\u001b[2J\u009b',
    });

    const mistyped = await startCommand(
      ['dead-letters', 'list', '--url', server.url, '--group', 'typo', '--name', name],
      cwd,
    ).ended;
    expect(mistyped).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining("has no group 'typo'"),
    });

    expect(await run('replay')).toMatchObject({
      code: 0,
      stdout: `Replayed 1 dead letter to the group '${name}'\n`,
    });
    await member.acknowledged(3);
    expect(runs).toEqual([1, 2, 2]);
  });
}

/** The flags do the same on every broker, so one is enough. */
export function flagTests(server: Server) {
  const commandOn = (name: string) => (line: string) =>
    startCommand([...line.split(' '), '--url', server.url, '--group', name, '--name', name], folderWith({}))
      .ended;

  it('headgate group declares a group, shows its depth, and deletes it', async (t) => {
    const name = uniqueName();
    const run = commandOn(name);
    expect(await run('group declare')).toMatchObject({ code: 0, stdout: `Declared the group '${name}'\n` });
    await busOn(t, transportFor(server.url, name)).bus.publish('n', 1);
    const [depth, refused] = await Promise.all([run('group depth --json'), run('group delete')]);
    expect(JSON.parse(depth.stdout)).toMatchObject({
      ...waiting(server.url, 1),
      oldestAgeMs: expect.any(Number),
    });
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/is not empty .*Add --force/) });
    expect(await run('group delete --force')).toMatchObject({ code: 0 });
    await expect(transportFor(server.url, name, { group: name }).depth()).rejects.toThrow('has no group');
  });

  it('headgate group shows a blocked line, unblocks it, and forgets its listener', async (t) => {
    const name = uniqueName();
    const run = commandOn(name);
    const { bus, transport } = busOn(
      t,
      transportFor(server.url, name, { group: name, redeliveryDelayMs: 3_600_000 }),
    );
    bus.on('a', () => Promise.reject(new Error('no\nway')), {
      name: 'ledger',
      mode: 'queued',
      key: ({ key }) => key,
    });
    await bus.start();
    await bus.publish('a', 1, { key: 'A', id: 'first' });
    await until(async () => (await transport.depth()).listeners!.some(({ blocked }) => blocked.length > 0));
    const [depth, refused] = await Promise.all([run('group depth'), run('group forget --listener ledger')]);
    expect(depth.stdout).toMatch(
      /listener "ledger": active, patterns: \["a"\], .*retrying: 1.*\n {2}blocked at the key "A" by "first", failures: 1, error: "no\\nway"\n/,
    );
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('A running process has') });

    expect((await run('group unblock --listener ledger --key A --action dead-letter')).stdout).toContain(
      'reported: 1',
    );
    await until(() => transport.stats().deadLettered === 1);
    await bus.shutdown();
    expect(await run('group forget --listener ledger')).toMatchObject({ code: 0 });
    expect((await transport.depth()).listeners!.map((listener) => listener.name)).not.toContain('ledger');
  });

  it('headgate dead-letters counts, pages and filters', async (t) => {
    const name = uniqueName();
    const run = commandOn(name);
    const { bus, acknowledged } = busOn(
      t,
      transportFor(server.url, name, { group: name, maxDeliveries: 1, prefetch: 1 }),
    );
    bus.on('*', () => Promise.reject(new Error('no')), { name: 'bill' });
    bus.on('order.*', () => Promise.reject(new Error('no')), { name: 'mail' });
    await bus.start();
    for (const topic of ['order.placed', 'refund', 'order.paid']) await bus.publish(topic, 1);
    await acknowledged(3);
    const [count, page, all, empty] = await Promise.all([
      run('dead-letters count --listener mail'),
      run('dead-letters list --listener bill --topic order.* --offset 1 --limit 1'),
      run('dead-letters discard'),
      run('dead-letters replay --topic='),
    ]);
    expect(count.stdout).toBe('2\n');
    expect(page.stdout).toMatch(/order.paid .*\n {4}bill: no\nThe next 1 dead letter /);
    expect([all, empty]).toMatchObject([
      { code: 1, stderr: expect.stringContaining('Say which letters') },
      { code: 1, stderr: expect.stringContaining('must not be empty') },
    ]);
  });
}
