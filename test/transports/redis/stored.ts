import { readFileSync } from 'node:fs';
import type { Redis } from 'ioredis';
import { it, type TestContext } from 'vitest';
import { busOn, uniqueName, until, type Server } from '../support.js';
import { transportFor } from '../transport-for.js';

/**
 * Each fixture is a dump, as commands, of what a release left in Redis for the group `workers`, whose listeners were
 * `bill` and `mail`. An event's data says what became of it. Add fixtures, and never change one.
 */
export function storedTests(server: Server, admin: () => Redis) {
  async function restore(t: TestContext, release: string, stream: string) {
    const prefix = `${uniqueName()}-`;
    const dump = readFileSync(new URL(`fixtures/${release}.jsonl`, import.meta.url), 'utf8');
    for (const line of dump.trim().split('\n')) {
      const [command, ...args] = JSON.parse(line);
      const keyAt = command === 'XGROUP' ? 1 : 0;
      await admin().call(command, ...args.with(keyAt, prefix + args[keyAt]));
    }
    const name = prefix + stream;
    const member = busOn(
      t,
      transportFor(server.url, name, { group: 'workers', topics: ['order', 'refund'] }),
    );
    const [bill, mail] = [[], []] as [string[], string[]];
    member.bus.on('order', ({ data }) => bill.push(data), {
      name: 'bill',
      mode: 'queued',
      key: (event) => event.key,
    });
    member.bus.on('order', ({ data }) => mail.push(data), { name: 'mail' });
    return { ...member, name, bill, mail };
  }
  const FOR_ALL = ['pending', 'waiting', 'without a key'];

  it.for(['712d715', '0aa0e72'])('handles the events and dead letters that %s stored', async (release, t) => {
    const { bus, transport, bill, mail } = await restore(t, release, 'shop');
    t.expect(await transport.deadLetters.list()).toMatchObject([
      { event: { topic: 'order', data: 'dead' }, key: 'A', error: 'bill: declined', attempts: 1 },
    ]);
    await bus.start();
    await transport.deadLetters.replay();
    const wanted = [...FOR_ALL, 'replayed', 'dead'];
    await until(
      () => wanted.every((data) => bill.includes(data)) && FOR_ALL.every((data) => mail.includes(data)),
    );
    await bus.shutdown();

    t.expect(bill.filter((data) => data !== 'retry').sort()).toEqual(wanted.sort());
    t.expect(bill.indexOf('pending')).toBeLessThan(bill.indexOf('waiting'));
    // The first release did not store which listener had failed.
    const repeated = release === '712d715' ? ['dead', 'replayed'] : [];
    t.expect(mail.sort()).toEqual([...FOR_ALL, ...repeated].sort());
    t.expect(await transport.deadLetters.count()).toBe(0);
  });

  it('gives a retry that 0aa0e72 stored to its listener alone, once it is due', async (t) => {
    const { bus, transport, name, bill, mail } = await restore(t, '0aa0e72', 'shop');
    const due = `${name}:retries-due:workers`;
    const ids = await admin().zrange(due, '0', '-1');
    const makeDue = (at: number) => admin().zadd(due, ...ids.flatMap((id) => [at, id]));
    const refunds: unknown[] = [];
    bus.on('refund', ({ data }) => refunds.push(data));
    await makeDue(Date.now() + 3_600_000);
    await bus.start();
    await until(() => bill.length >= 4);
    t.expect(await transport.depth()).toMatchObject({ retrying: 2 });

    await makeDue(1);
    await until(() => bill.includes('retry') && refunds.length > 0);
    await bus.shutdown();
    t.expect([bill.length, mail.sort(), refunds]).toEqual([5, FOR_ALL, ['set aside']]);
    t.expect(await admin().keys(`${name}:retries*`)).toEqual([]);
  });

  it('goes on from the crash count that 0aa0e72 stored', async (t) => {
    const { bus, transport, bill, mail } = await restore(t, '0aa0e72', 'poison');
    await bus.start();
    await until(() => transport.deadLetters.count());
    t.expect(await transport.deadLetters.list()).toMatchObject([{ event: { data: 'kills' }, attempts: 5 }]);
    t.expect([bill, mail]).toEqual([[], []]);
  });
}
