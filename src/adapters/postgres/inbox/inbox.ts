import { fromEvent, isObservable, lastValueFrom, takeUntil } from 'rxjs';
import type { BusEvent } from '../../../bus/events.js';
import { runGenerator } from '../../../engine/handler-work.js';
import {
  aHandler,
  aName,
  check,
  checkOptions,
  isObject,
  oneOf,
  wholeNumber,
} from '../../../support/check.js';
import { ioTurns, type IoTurns } from '../../../support/io-turns.js';
import { shareOf } from '../pool-share.js';
import { checkPool, type Pool, type PoolClient } from '../pool.js';
import { aSchemaName, DEFAULT_SCHEMA, migrate } from '../schema.js';
import type { Isolation, Transaction } from '../transaction.js';
import { inTurns } from './in-turns.js';
import { inboxTables, Records } from './records.js';
import { eventsIn, splitError, type StandIns } from './stand-ins.js';

export interface InboxOptions {
  /** The schema of the tables. The default is `headgate`. */
  schema?: string | undefined;
  /** How long a record lasts. A duplicate that comes later takes effect again. The default is 14 days. */
  retainMs?: number | undefined;
}

export interface OnceOptions {
  /** The isolation level of the handler's transaction. The default is the connection's own. */
  isolation?: Isolation | undefined;
}

/** What `once` needs of a handler's context. */
export interface OnceContext {
  readonly signal: AbortSignal;
  readonly events: readonly BusEvent[];
}

/** Remembers which events have taken effect. `Tx` has the `query` of the pool. */
export interface Inbox<Tx> {
  /** Makes or upgrades the tables. Any number of processes may call it at once. */
  readonly migrate: () => Promise<void>;
  /**
   * Wraps a handler in a transaction that also records `name` with the event's `source` and `id`. The
   * handler is not called for an event that has a record. In a flow, the value must be an event or a batch
   * of them, and a batch loses its duplicates.
   */
  readonly once: <Value, Context extends OnceContext>(
    name: string,
    handler: (event: Value, ctx: Context, tx: Tx) => unknown,
    options?: OnceOptions,
  ) => (event: Value, ctx: Context) => Promise<void>;
  /** Deletes every record that has expired, and resolves to their number. `once` does this as it goes. */
  readonly prune: () => Promise<number>;
}

const TWO_WEEKS_MS = 14 * 24 * 3_600_000;
const SERIALIZATION_FAILURE = '40001';

/** A handler's work may also be an Observable or an async generator, which must run before the commit. */
async function finish(result: unknown, signal: AbortSignal): Promise<unknown> {
  const work = runGenerator(result, { signal });
  return isObservable(work)
    ? lastValueFrom(work.pipe(takeUntil(fromEvent(signal, 'abort'))), { defaultValue: undefined })
    : work;
}

/** Lends `query` for the length of `use`. A later call could land in someone else's transaction. */
async function lend(tx: Transaction, use: (tx: unknown) => Promise<unknown>): Promise<void> {
  let open = true;
  const query: Transaction['query'] = (...args) =>
    open ? tx.query(...args) : Promise.reject(new Error('inbox.once: tx was used after its handler ended'));
  try {
    await use({ query });
  } finally {
    open = false;
  }
}

/**
 * Makes handlers idempotent, for effects in this database.
 *
 * @example
 * bus.on('order.placed', inbox.once('billing', async (event, ctx, tx) => {
 *   await tx.query('INSERT INTO charges VALUES ($1)', [event.data.id]);
 * }));
 */
export function createInbox<P extends Pool>(pool: P, options: InboxOptions = {}): Inbox<Pick<P, 'query'>> {
  checkPool('createInbox', pool);
  checkOptions('createInbox', options, { schema: aSchemaName, retainMs: wholeNumber(1) });
  const { schema = DEFAULT_SCHEMA, retainMs = TWO_WEEKS_MS } = options;
  const records = new Records(pool, schema, retainMs);
  const share = shareOf(pool);

  return {
    migrate: () => migrate(pool, schema, inboxTables),

    once(name, handler, onceOptions = {}) {
      check('inbox.once', 'name', name, aName);
      check('inbox.once', 'handler', handler, aHandler);
      checkOptions('inbox.once', onceOptions, {
        isolation: oneOf('read committed', 'repeatable read', 'serializable'),
      });
      const { isolation } = onceOptions;
      const standIns: StandIns = new WeakMap();

      type Value = Parameters<typeof handler>[0];
      const transact = async (value: Value, ctx: OnceContext, turns?: IoTurns): Promise<void> => {
        const events = eventsIn(value, ctx.events, standIns);
        const signal = turns ? AbortSignal.any([ctx.signal, turns.signal]) : ctx.signal;
        const wrap = turns && ((client: PoolClient): PoolClient => inTurns(client, pool, turns));
        let isCalled = false;
        const work = async (tx: Transaction): Promise<void> => {
          const recorded = new Set(await records.add(tx, name, [...events.values()]));
          if (recorded.size === 0) return;
          if ([...events].some(([item, event]) => standIns.get(event) !== item)) throw splitError();
          const fresh = [...events].filter(([, event]) => recorded.has(event)).map(([item]) => item);
          const given = (Array.isArray(value) ? fresh : value) as typeof value;
          isCalled = true;
          await lend(tx, (lent) => finish(handler(given, ctx as never, lent as never), signal));
        };

        for (;;) {
          try {
            await share.transact(handleOnce, work, { isolation, signal, wrap });
            return await records.pruneIfDue();
          } catch (error) {
            // Above read committed, a record that commits after the snapshot fails the insert. A new snapshot has it.
            if (isCalled || !isObject(error) || error.code !== SERIALIZATION_FAILURE) throw error;
          }
        }
      };
      const handleOnce = (value: Value, ctx: OnceContext): Promise<void> => {
        const turns = ioTurns.find();
        return turns ? turns.enclose('inbox.once', () => transact(value, ctx, turns)) : transact(value, ctx);
      };
      // A listener is named after its handler, unless it is given a name.
      return Object.defineProperty(handleOnce, 'name', { value: name });
    },

    prune: () => records.prune(),
  };
}
