import { createInbox } from 'headgate/postgres';
import { batch } from 'headgate/operators';
import { defer, identity, map, mergeMap } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { busWith, range, signal, tablesOn, until, useServer, withPostgres } from './support.js';

describe.skipIf(!withPostgres)('inbox.once', () => {
  const server = useServer();

  async function scene() {
    const tables = await tablesOn(server.url);
    const { pool, quoted } = tables;
    await pool.query(`CREATE TABLE ${quoted}.effects (value integer)`);
    return {
      ...tables,
      ...busWith(),
      act: (tx: Pick<typeof pool, 'query'>, value: number) =>
        tx.query(`INSERT INTO ${quoted}.effects VALUES ($1)`, [value]),
      effects: async () =>
        (await pool.query(`SELECT value FROM ${quoted}.effects ORDER BY 1`)).rows.map(({ value }) => value),
    };
  }

  it('gives ten duplicates at once a single effect', async () => {
    const { bus, inbox, act, effects } = await scene();
    bus.on(
      'a',
      inbox.once('billing', ({ data }, _, tx) => act(tx, data)),
    );
    await Promise.all(range(10).map(() => bus.publish('a', 1, { id: 'same' })));
    expect(await effects()).toEqual([1]);
    expect(bus.stats().listeners).toMatchObject([{ name: 'billing', outcomes: { handled: 10 } }]);
  });

  it('tells events apart by name, source and id, whatever those hold', async () => {
    const { bus, inbox, act, effects } = await scene();
    bus.on(
      'a',
      inbox.once('one', ({ data }, _, tx) => act(tx, data)),
    );
    bus.on(
      'a',
      inbox.once('two', ({ data }, _, tx) => act(tx, 10 + data)),
    );
    const long = range(3000)
      .map((n) => Math.sin(n).toString(36))
      .join('');
    const all = [{ id: 'x' }, { id: 'x', source: 's' }, { id: '\ud800' }, { id: '\0' }, { id: long }];
    for (const _ of range(2)) for (const [n, identity] of all.entries()) await bus.publish('a', n, identity);
    expect(await effects()).toEqual([0, 1, 2, 3, 4, 10, 11, 12, 13, 14]);
  });

  it('runs a duplicate that waited for an attempt which then failed', async () => {
    const { pool, bus, inbox, outbox, act, effects } = await scene();
    const [begun, open] = [signal(), signal()];
    bus.on(
      'a',
      inbox.once('billing', async ({ data }, _, tx) => {
        await act(tx, data);
        await outbox.add(tx, 'charged', data);
        if (data === 2) return;
        begun.resolve();
        await open;
        throw new Error('declined');
      }),
    );
    const first = bus.publish('a', 1, { id: 'same' });
    await begun;
    const second = bus.publish('a', 2, { id: 'same' });
    await until(async () => (await pool.query('SELECT FROM pg_locks WHERE NOT granted')).rowCount);
    open.resolve();
    await Promise.all([first, second]);
    expect(await effects()).toEqual([2]);
    expect(await outbox.depth()).toMatchObject({ waiting: 1 });
  });

  it('fails a handler that swallowed the error of a statement', async () => {
    const { bus, inbox } = await scene();
    bus.on(
      'a',
      inbox.once('billing', (_event, _, tx) => tx.query('SELECT 1 / 0').catch(() => {})),
    );
    const { errors } = await bus.publish('a', 1);
    expect(String(errors[0]?.error)).toContain('rolled back');
  });

  it('rolls back a handler that is cut off, which can then write nothing', async () => {
    const { bus, inbox, act, effects } = await scene();
    const [begun, open, late] = [signal(), signal(), signal<unknown>()];
    bus.on(
      'a',
      inbox.once('billing', async ({ data }, _, tx) => {
        await act(tx, data);
        if (data === 2) return;
        begun.resolve();
        await open;
        late.resolve(await act(tx, 3).catch((error) => error));
      }),
      { mode: 'restart' },
    );
    void bus.publish('a', 1, { id: 'same' });
    await begun;
    await bus.publish('a', 2, { id: 'same' });
    open.resolve();
    expect(await late).toBeInstanceOf(Error);
    expect(await effects()).toEqual([2]);
  });

  it('refuses tx after the handler has ended', async () => {
    const { bus, inbox, act } = await scene();
    let kept: any;
    bus.on(
      'a',
      inbox.once('billing', (_event, _, tx) => void (kept = tx)),
    );
    await bus.publish('a', 1);
    await expect(act(kept, 1)).rejects.toThrow('after its handler ended');
  });

  it('fails, and leaves the process alive, when the connection breaks under a handler', async () => {
    const { pool, bus, inbox, act, effects } = await scene();
    bus.on(
      'a',
      inbox.once('billing', async ({ data }, ctx, tx) => {
        await act(tx, data);
        if (ctx.attempt > 1) return;
        const { rows } = await tx.query('SELECT pg_backend_pid() AS pid');
        await pool.query('SELECT pg_terminate_backend($1, 50000)', [rows[0].pid]);
      }),
      { retry: { attempts: 2 } },
    );
    await bus.publish('a', 1);
    expect(await effects()).toEqual([1]);
  });

  it('runs an Observable or an async generator before the commit', async () => {
    const { bus, inbox, act, effects } = await scene();
    bus.on(
      'a',
      inbox.once('one', (_event, _, tx) => defer(() => act(tx, 1))),
    );
    bus.on(
      'a',
      inbox.once('two', (_event, _, tx) =>
        (async function* () {
          yield await act(tx, 2);
        })(),
      ),
    );
    await bus.publish('a', 0);
    expect(await effects()).toEqual([1, 2]);
  });

  it('takes the duplicates out of a batch', async () => {
    const { bus, inbox, act, effects } = await scene();
    bus
      .from('a')
      .pipe(batch({ size: 3, maxWaitMs: 60_000 }))
      .listen(
        inbox.once('billing', async (events, _, tx) => {
          for (const { data } of events) await act(tx, data);
        }),
      );
    for (const n of [1, 2, 1, 3, 2, 4, 4, 3, 1]) await bus.publish('a', n, { id: `${n}` });
    expect(await effects()).toEqual([1, 2, 3, 4]);
  });

  it.each([
    ['one by one', identity],
    ['in a batch', batch({ size: 2, maxWaitMs: 60_000 })],
  ])('refuses the parts of a split event, %s, which would pass for duplicates', async (_, then) => {
    const { bus, inbox, act, effects } = await scene();
    bus
      .from('a')
      .pipe(
        mergeMap((event) => [1, 2].map((data) => ({ ...event, data }))),
        then as typeof identity,
      )
      .listen(inbox.once('billing', (value, _, tx) => act(tx, [value].flat()[0]!.data)));
    const { errors } = await bus.publish('a', 0);
    expect(String(errors[0]?.error)).toContain('several values of one event');
    expect(await effects()).toEqual([]);
  });

  it('knows a copy of an event by its original, through a retry and beside a duplicate', async () => {
    const { bus, inbox, act, effects } = await scene();
    bus
      .from('a')
      .pipe(
        map(({ id, topic, data }) => ({ id, topic, data })),
        batch({ size: 3, maxWaitMs: 60_000 }),
      )
      .listen(
        inbox.once('billing', async (values, { attempt }, tx) => {
          for (const { data } of values) await act(tx, data);
          if (attempt === 1) throw new Error('not yet');
        }),
        { retry: { attempts: 2 } },
      );
    for (const n of [1, 1, 2]) await bus.publish('a', n, { id: 'same', source: `shop-${n}` });
    expect(await effects()).toEqual([1, 2]);
  });

  it('refuses a piped value that is no event', async () => {
    const { bus, inbox } = await scene();
    bus
      .from('a')
      .pipe(map(({ data }) => data))
      .listen(inbox.once('billing', () => {}));
    const { errors } = await bus.publish('a', { id: 'order-1', topic: 'sales' });
    expect(String(errors[0]?.error)).toContain('must hand over events');
  });

  it('prunes expired records, and only those', async () => {
    const { pool, bus, schema, quoted } = await scene();
    const inbox = createInbox(pool, { schema, retainMs: 3_600_000 });
    await pool.query(
      `INSERT INTO ${quoted}.inbox SELECT n::text::bytea, 'old', NULL, n, now() FROM generate_series(1, 2500) n`,
    );
    bus.on(
      'a',
      inbox.once('billing', () => {}),
    );
    await bus.publish('a', 1);
    expect(await inbox.prune()).toBe(1500);
    expect((await pool.query(`SELECT name FROM ${quoted}.inbox`)).rows).toEqual([{ name: 'billing' }]);
  });

  it('asks for its tables by name', async () => {
    const { pool, bus } = await scene();
    bus.on(
      'a',
      createInbox(pool, { schema: 'missing' }).once('billing', () => {}),
    );
    const { errors } = await bus.publish('a', 1);
    expect(String(errors[0]?.error)).toContain('call inbox.migrate()');
  });
});
