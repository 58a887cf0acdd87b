import { readFileSync } from 'node:fs';
import { createInbox, createOutbox } from 'headgate/postgres';
import { describe, expect, it } from 'vitest';
import { fakeBroker } from './fake-broker.js';
import { busWith, poolOn, until, useServer, withPostgres } from './support.js';

describe.skipIf(!withPostgres)('tables of version 1', () => {
  const server = useServer();

  /** The fixture has a row in each state, a retry, an event that was set aside, a dead letter and a record of the inbox. */
  async function upgraded() {
    const admin = poolOn(server.url);
    await admin.query(
      'DROP SCHEMA IF EXISTS headgate CASCADE; DROP ROLE IF EXISTS worker; CREATE ROLE worker LOGIN',
    );
    await admin.query(readFileSync(new URL('fixtures/tables-1.sql', import.meta.url), 'utf8'));
    // Whatever today's date is, the pauses are over and the relay that wrote the rows is dead.
    await admin.query(`
      UPDATE headgate.outbox SET due_at = now() WHERE state = 'retrying';
      UPDATE headgate.outbox_relays SET expires_at = now();
      GRANT USAGE ON SCHEMA headgate TO worker;
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA headgate TO worker`);
    await expect(createOutbox(admin).add(admin, 'a', 1)).rejects.toThrow('call outbox.migrate()');
    await Promise.all([createOutbox(admin).migrate(), createInbox(admin).migrate()]);

    const pool = poolOn(server.url.replace('postgres@', 'worker@'));
    const outbox = createOutbox<Record<string, any>>(pool, { source: 'the shop' });
    const emptied = () =>
      until(
        async () =>
          (await admin.query("SELECT FROM headgate.outbox WHERE state <> 'scheduled'")).rowCount === 0,
      );
    return { admin, pool, outbox, inbox: createInbox(pool), emptied };
  }

  it('are upgraded, and each row reaches the listeners that it was left for', async () => {
    const { admin, pool, outbox, inbox, emptied } = await upgraded();
    expect(await outbox.depth()).toMatchObject({
      waiting: 4,
      unacknowledged: 1,
      scheduled: 2,
      deadLetters: 1,
    });
    expect(await outbox.deadLetters.list()).toMatchObject([
      { id: 'dead', key: 'a', error: 'billing: bad', listener: { name: 'billing' } },
    ]);
    expect(await outbox.cancel(pool, 'claimed')).toBe(false);
    expect(await outbox.cancel(pool, 'a "reminder",\\ é')).toBe(true);
    await admin.query("UPDATE headgate.outbox SET due_at = now() WHERE state = 'scheduled'");

    const { bus } = busWith();
    const runs: Record<string, string[]> = { billing: [], mailer: [], audit: [] };
    bus.on(
      'order.*',
      inbox.once('billing', ({ data }) => runs.billing!.push(data)),
    );
    bus.on('order.*', ({ data }) => runs.mailer!.push(data), { name: 'mailer', mode: 'queued' });
    bus.on('audit', ({ data }) => runs.audit!.push(data), { name: 'audit' });
    const relay = outbox.relay(bus);
    await until(() => runs.mailer!.includes('scheduled'));
    await outbox.deadLetters.replay();
    await emptied();
    await relay.stop();
    expect(runs.billing!.sort()).toEqual(['claimed', 'dead', 'ready', 'retry', 'scheduled']);
    expect(runs.mailer).toEqual(['claimed', 'ready', 'done', 'scheduled']);
    expect(runs.audit).toEqual(['aside']);
  });

  it('are upgraded, and each row reaches a broker as it was written', async () => {
    const { outbox, emptied } = await upgraded();
    const broker = fakeBroker();
    const relay = outbox.relay(busWith({ transport: broker.transport() }).bus);
    await emptied();
    await outbox.deadLetters.replay();
    await until(() => broker.sent.length === 6);
    await relay.stop();
    expect(broker.data().map(String).sort()).toEqual(['aside', 'claimed', 'dead', 'done', 'ready', 'retry']);
    expect(broker.sent.filter(({ partitionkey }) => partitionkey === 'b')).toMatchObject([
      { id: 'claimed', source: 'the%20shop', time: '2026-12-30T01:33:18.781Z' },
      { id: 'ready', tenant: 't' },
    ]);
  });
});
