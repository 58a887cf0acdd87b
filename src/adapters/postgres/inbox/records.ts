import { createHash } from 'node:crypto';
import type { BusEvent } from '../../../bus/events.js';
import { reportTo } from '../../../support/report.js';
import { lastOf, type Pool } from '../pool.js';
import { explained, quote, type Tables } from '../schema.js';
import { endingSilentBlockers, type Transaction } from '../transaction.js';
import { VERSION } from '../version.js';

/** The key is a digest, since an index entry has a size limit and a foreign event's id has none. */
export const inboxTables: Tables = {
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

/** One step of pruning follows this many records, and deletes up to twice as many, so that it catches up. */
const RECORDS_PER_PRUNE = 500;
const PRUNE_LIMIT = 2 * RECORDS_PER_PRUNE;

const explain = (error: unknown): Promise<never> => Promise.reject(explained(inboxTables, error));

/** The inbox's table, which has a record for each event that has taken effect in each handler. */
export class Records {
  readonly #pool: Pool;
  readonly #table: string;
  readonly #retainMs: number;
  #untilPrune = 0;

  constructor(pool: Pool, schemaName: string, retainMs: number) {
    this.#pool = pool;
    this.#table = `${quote(schemaName)}.inbox`;
    this.#retainMs = retainMs;
  }

  /** Returns the events that had no record. It waits for a live transaction that is recording one of them. */
  async add(tx: Transaction, name: string, events: BusEvent[]): Promise<BusEvent[]> {
    const byDigest = new Map<string, BusEvent>();
    for (const event of events) {
      const version = event.extensions?.[VERSION];
      const identity = JSON.stringify([name, event.source ?? null, event.id, ...(version ? [version] : [])]);
      const digest = createHash('sha256').update(identity).digest('hex');
      if (!byDigest.has(digest)) byDigest.set(digest, event);
    }
    const column = (text: (event: BusEvent) => string | undefined): unknown[] =>
      Array.from(byDigest.values(), (event) => text(event)?.replaceAll('\0', '\uFFFD'));
    // All transactions insert in one order, so that overlapping batches cannot deadlock.
    const inserted = tx.query(
      `INSERT INTO ${this.#table}
       SELECT decode(digest, 'hex'), $1, source, id, now() + $2 * interval '1 ms'
       FROM unnest($3::text[], $4::text[], $5::text[]) AS given (digest, source, id) ORDER BY 1
       ON CONFLICT DO NOTHING RETURNING encode(digest, 'hex') AS digest`,
      [name, this.#retainMs, [...byDigest.keys()], column(({ source }) => source), column(({ id }) => id)],
    );
    const { rows } = await endingSilentBlockers(this.#pool, tx, inserted).catch(explain);
    const fresh = new Set(rows.map((row) => (row as { digest: string }).digest));
    this.#untilPrune -= fresh.size;
    return [...byDigest].filter(([digest]) => fresh.has(digest)).map(([, event]) => event);
  }

  /** It is a part of a handler's work, so it needs no timer and never outlives the bus. It never rejects. */
  async pruneIfDue(): Promise<void> {
    while (this.#untilPrune < 0) {
      this.#untilPrune += RECORDS_PER_PRUNE;
      await this.#pruneSome().catch((error: unknown) =>
        reportTo(undefined, error, undefined, 'pruning the inbox'),
      );
    }
  }

  async prune(): Promise<number> {
    for (let total = 0; ;) {
      const count = await this.#pruneSome();
      total += count;
      if (count < PRUNE_LIMIT) return total;
    }
  }

  async #pruneSome(): Promise<number> {
    const results = await this.#pool
      .query(
        `SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
         DELETE FROM ${this.#table} WHERE digest = ANY (ARRAY(
           SELECT digest FROM ${this.#table} WHERE expires_at < now()
           ORDER BY expires_at LIMIT ${PRUNE_LIMIT} FOR UPDATE SKIP LOCKED))`,
      )
      .catch(explain);
    return lastOf(results).rowCount ?? 0;
  }
}
