import { createBus } from 'headgate';
import { batch } from 'headgate/operators';
import { createInbox, createOutbox } from 'headgate/postgres';
import pg from 'pg';
import { expectTypeOf } from 'vitest';

interface Events {
  deposit: number;
  audit: string;
}

const pool = new pg.Pool();
const bus = createBus<Events>();
const [inbox, outbox] = [createInbox(pool), createOutbox<Events>(pool)];
outbox.relay(bus);

bus.on(
  'deposit',
  inbox.once('teller', async ({ data }, ctx, tx) => {
    expectTypeOf(data).toEqualTypeOf<number>();
    const { rows } = await tx.query<{ total: number }>('SELECT 1 AS total');
    expectTypeOf(rows).toEqualTypeOf<{ total: number }[]>();
    await outbox.add(tx, 'audit', 'fine');
    // @ts-expect-error The topic decides the data.
    await outbox.add(tx, 'audit', 1);
    // @ts-expect-error The context is the bus's own.
    await ctx.publish('audit', 1);
  }),
  { where: ({ data }) => data > 0 },
);

bus
  .from('audit')
  .pipe(batch({ size: 10, maxWaitMs: 10 }))
  .listen(inbox.once('archive', (events) => expectTypeOf(events[0]!.data).toEqualTypeOf<string>()));

expectTypeOf(outbox.cancel(pool, 'id')).resolves.toEqualTypeOf<boolean>();
void outbox.add(pool, 'deposit', 1, { id: 'id', replace: true });
bus.on(
  'deposit',
  inbox.once('strict', ({ data }) => expectTypeOf(data).toEqualTypeOf<number>(), {
    isolation: 'serializable',
  }),
);
// @ts-expect-error There is no such level.
inbox.once('loose', () => {}, { isolation: 'none' });
