import { createHash } from 'node:crypto';
import { fromEvent, isObservable, lastValueFrom, takeUntil } from 'rxjs';
import type { BusEvent } from '../../bus/events.js';
import { PermanentError } from '../../engine/errors.js';
import { runGenerator } from '../../engine/handler-work.js';
import { aHandler, aName, check, checkOptions, isObject, wholeNumber } from '../../support/check.js';
import { reportTo } from '../../support/report.js';
import { checkPool, inTransaction, type Pool, type PoolClient } from './pool.js';
import { aSchemaName, DEFAULT_SCHEMA, explained, migrate, quote, type Tables } from './schema.js';

export interface InboxOptions {
  /** The schema of the tables. The default is `headgate`. */
  schema?: string;
  /** How long a record lasts. A duplicate that comes later takes effect again. The default is 14 days. */
  retainMs?: number;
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
  ) => (event: Value, ctx: Context) => Promise<void>;
  /** Deletes every record that has expired, and resolves to their number. `once` does this as it goes. */
  readonly prune: () => Promise<number>;
}

/** The key is a digest, since an index entry has a size limit and a foreign event's id has none. */
const inboxTables: Tables = {
  name: 'inbox',
  steps: [
    (schema) => `
      CREATE TABLE ${schema}.inbox (
        digest bytea PRIMARY KEY,
        name text NOT NULL,
        source text,
        id text NOT NULL,
        expires_at timestamptz NOT NULL
      );
      CREATE INDEX inbox_expiry ON ${schema}.inbox (expires_at);`,
  ],
};

const TWO_WEEKS_MS = 14 * 24 * 3_600_000;
/** One step of pruning follows this many records, and deletes up to twice as many, so that it catches up. */
const RECORDS_PER_PRUNE = 500;
const PRUNE_LIMIT = 2 * RECORDS_PER_PRUNE;

/** For each event, the one value that stands for it: itself, or a copy that a pipe has made. */
type StandIns = WeakMap<BusEvent, unknown>;

const splitError = (): Error =>
  new PermanentError('inbox.once: the pipe made several values of one event. Split it in the handler');

/**
 * The items of a handler's value, each with the event that it stands for. Anything else has no identity of
 * its own to record, and a second part of one event would be skipped as a duplicate.
 */
function eventsIn(value: unknown, { events }: OnceContext, standIns: StandIns): Map<unknown, BusEvent> {
  const byId = new Map<unknown, BusEvent[]>();
  for (const event of events) byId.set(event.id, [...(byId.get(event.id) ?? []), event]);
  const items: unknown[] = Array.isArray(value) ? value : [value];
  const isEvent = (item: unknown): item is BusEvent =>
    isObject(item) && byId.has(item.id) && typeof item.topic === 'string';
  if (items.length === 0 || !items.every(isEvent)) {
    throw new PermanentError(
      'inbox.once: the pipe must hand over events, or a batch of them. Take their data in the handler',
    );
  }

  function originalOf(item: BusEvent): BusEvent {
    const namesakes = byId.get(item.id)!;
    const free = namesakes.filter((event) => !standIns.has(event));
    const original =
      namesakes.find((event) => standIns.get(event) === item) ??
      free.find(({ source }) => source === item.source) ??
      free[0];
    if (original) {
      standIns.set(original, item);
      return original;
    }
    // This fails the earlier part too, unless its handler has begun.
    for (const event of namesakes) standIns.set(event, undefined);
    throw splitError();
  }
  return new Map(items.map((item) => [item, originalOf(item)]));
}

/** A handler's work may also be an Observable or an async generator, which must run before the commit. */
async function finish(result: unknown, signal: AbortSignal): Promise<unknown> {
  const work = runGenerator(result, { signal });
  return isObservable(work)
    ? lastValueFrom(work.pipe(takeUntil(fromEvent(signal, 'abort'))), { defaultValue: undefined })
    : work;
}

/** Lends the client's `query` for the length of `use`. A later call could land in someone else's transaction. */
async function lend(client: PoolClient, use: (tx: unknown) => Promise<unknown>): Promise<void> {
  let open = true;
  const query: PoolClient['query'] = (...args) =>
    open
      ? client.query(...args)
      : Promise.reject(new Error('inbox.once: tx was used after its handler ended'));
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
  const table = `${quote(schema)}.inbox`;
  let recordsUntilPrune = 0;

  /** Returns the events that had no record. It waits for a transaction that is recording one of them. */
  async function record(client: PoolClient, name: string, events: BusEvent[]): Promise<BusEvent[]> {
    const byDigest = new Map<string, BusEvent>();
    for (const event of events) {
      const identity = JSON.stringify([name, event.source ?? null, event.id]);
      const digest = createHash('sha256').update(identity).digest('hex');
      if (!byDigest.has(digest)) byDigest.set(digest, event);
    }
    const column = (text: (event: BusEvent) => string | undefined): unknown[] =>
      Array.from(byDigest.values(), (event) => text(event)?.replaceAll('\0', '\uFFFD'));
    // All transactions insert in one order, so that overlapping batches cannot deadlock.
    const { rows } = await client
      .query(
        `INSERT INTO ${table}
         SELECT decode(digest, 'hex'), $1, source, id, now() + $2 * interval '1 ms'
         FROM unnest($3::text[], $4::text[], $5::text[]) AS given (digest, source, id) ORDER BY 1
         ON CONFLICT DO NOTHING RETURNING encode(digest, 'hex') AS digest`,
        [name, retainMs, [...byDigest.keys()], column(({ source }) => source), column(({ id }) => id)],
      )
      .catch((error: unknown) => Promise.reject(explained(inboxTables, error)));
    const fresh = new Set(rows.map((row) => (row as { digest: string }).digest));
    recordsUntilPrune -= fresh.size;
    return [...byDigest].filter(([digest]) => fresh.has(digest)).map(([, event]) => event);
  }

  async function pruneSome(): Promise<number> {
    const { rowCount } = await pool.query(
      `DELETE FROM ${table} WHERE digest = ANY (ARRAY(
         SELECT digest FROM ${table} WHERE expires_at < now()
         ORDER BY expires_at LIMIT ${PRUNE_LIMIT} FOR UPDATE SKIP LOCKED))`,
    );
    return rowCount ?? 0;
  }

  /** It is a part of the handler's work, so it needs no timer and never outlives the bus. */
  async function pruneIfDue(): Promise<void> {
    while (recordsUntilPrune < 0) {
      recordsUntilPrune += RECORDS_PER_PRUNE;
      await pruneSome().catch((error: unknown) => reportTo(undefined, error, undefined, 'pruning the inbox'));
    }
  }

  return {
    migrate: () => migrate(pool, schema, inboxTables),

    once(name, handler) {
      check('inbox.once', 'name', name, aName);
      check('inbox.once', 'handler', handler, aHandler);
      const standIns: StandIns = new WeakMap();
      const handleOnce = async (value: Parameters<typeof handler>[0], ctx: OnceContext): Promise<void> => {
        const events = eventsIn(value, ctx, standIns);
        const { signal } = ctx;
        const work = async (client: PoolClient): Promise<void> => {
          const recorded = new Set(await record(client, name, [...events.values()]));
          if (recorded.size === 0) return;
          if ([...events].some(([item, event]) => standIns.get(event) !== item)) throw splitError();
          const fresh = [...events].filter(([, event]) => recorded.has(event)).map(([item]) => item);
          const given = (Array.isArray(value) ? fresh : value) as typeof value;
          await lend(client, (tx) => finish(handler(given, ctx as never, tx as never), signal));
        };
        await inTransaction(pool, work, { signal });
        await pruneIfDue();
      };
      // A listener is named after its handler, unless it is given a name.
      return Object.defineProperty(handleOnce, 'name', { value: name });
    },

    async prune() {
      for (let total = 0; ;) {
        const count = await pruneSome().catch((error: unknown) =>
          Promise.reject(explained(inboxTables, error)),
        );
        total += count;
        if (count < PRUNE_LIMIT) return total;
      }
    },
  };
}
