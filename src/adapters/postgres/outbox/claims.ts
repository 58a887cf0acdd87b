import { DURABLY } from '../transaction.js';
import { ByteBudget } from './byte-budget.js';
import { Membership, WITHOUT_WAITING_FOR_DISK } from './membership.js';
import type { OwnConnection, Query } from './own-connection.js';
import { CHANNEL } from './tables.js';

export interface ClaimedRow {
  readonly position: string;
  readonly key: string | null;
  readonly body: string;
  readonly note: string | null;
  /** This claim, and the earlier ones that ended with their relay. */
  readonly claims: number;
  readonly failedSends: number;
}

/** How many rows a claim looks through for keys that no other relay has. */
const LOOK_AHEAD = 10_000;

const positionsOf = (rows: readonly ClaimedRow[]): string[] => rows.map(({ position }) => position);

/**
 * One relay's share of the outbox, for the life of one connection.
 *
 * Relays claim in turn, oldest rows first, and leave alone the keys of which another has rows. So one
 * relay at a time has a key, and has its earliest rows.
 */
export class Claims {
  /** Deletes a row that is done. */
  readonly remove: (row: ClaimedRow) => Promise<void>;
  /** Gives a row back, in its place. */
  readonly release: (row: ClaimedRow) => Promise<void>;
  readonly #connection: OwnConnection;
  readonly #budget: ByteBudget;
  #member!: Membership;
  /** Whether a claim may find something that the last one did not. */
  #changed = false;
  #wake: (() => void) | undefined;
  #dueTimer: NodeJS.Timeout | undefined;

  static async open(connection: OwnConnection): Promise<Claims> {
    const claims = new Claims(connection);
    claims.#member = await Membership.join(connection, () => claims.wake());
    return claims;
  }

  private constructor(connection: OwnConnection) {
    this.#connection = connection;
    this.#budget = new ByteBudget(connection.config.claimIdleMs);
    this.remove = connection.batched(
      (query, rows) =>
        query(`DELETE FROM ${connection.schema}.outbox WHERE position = ANY ($1)`, [positionsOf(rows)]),
      WITHOUT_WAITING_FOR_DISK,
    );
    this.release = connection.batched((query, rows) => this.#giveBack(query, positionsOf(rows)));
    connection.context.signal.addEventListener('abort', () => {
      clearTimeout(this.#dueTimer);
      this.wake();
    });
  }

  /**
   * Claims up to `max` rows, oldest first. It passes over the rows in `except`, and all of their keys.
   *
   * A commit that did not wait for the disk is visible all the same, and a crash would undo it. The claim's
   * own commit does wait, and so takes every earlier one to the disk before its event is sent.
   */
  take(max: number, except: readonly ClaimedRow[] = []): Promise<ClaimedRow[]> {
    const { schema } = this.#connection;
    const opening = `
      SELECT ${DURABLY};
      UPDATE ${schema}.outbox SET state = 'ready' WHERE position = ANY (ARRAY(
        SELECT position FROM ${schema}.outbox
        WHERE state IN ('scheduled', 'retrying') AND due_at <= now()
        ORDER BY due_at LIMIT ${max} FOR UPDATE SKIP LOCKED))`;
    // A row is locked while a transaction cancels or replaces it. That may roll back, so its key waits.
    const claim = `
      WITH wanted AS (
        SELECT position, key, bytes, sum(bytes) OVER (ORDER BY position) - bytes < $5 AS fits FROM (
          SELECT * FROM (
            SELECT position, key, octet_length(body) AS bytes FROM ${schema}.outbox
            WHERE state = 'ready' AND position <> ALL ($3) AND (key IS NULL OR key <> ALL ($4))
            ORDER BY position LIMIT $2::integer + ${LOOK_AHEAD}
          ) oldest
          WHERE key IS NULL OR key NOT IN (
            SELECT key FROM ${schema}.outbox WHERE state = 'claimed' AND relay <> $1 AND key IS NOT NULL)
          ORDER BY position LIMIT $2) free
      ), locked AS (
        SELECT position FROM ${schema}.outbox
        WHERE position = ANY (ARRAY(SELECT position FROM wanted WHERE fits)) FOR UPDATE SKIP LOCKED
      ), busy AS (
        SELECT position, key FROM wanted WHERE fits AND position NOT IN (SELECT position FROM locked)
      ), claimed AS (
        UPDATE ${schema}.outbox SET state = 'claimed', relay = $1, claims = claims + 1, identity = NULL
        WHERE position = ANY (ARRAY(SELECT position FROM locked)) AND state = 'ready'
          AND (key IS NULL OR key NOT IN (SELECT key FROM busy WHERE key IS NOT NULL))
        RETURNING *)
      SELECT position::text, key, body, note, claims, failed_sends AS "failedSends" FROM (
        SELECT position, key, body, note, claims, failed_sends FROM claimed
        UNION ALL SELECT position, key, NULL, NULL, 0, 0 FROM busy) found
      ORDER BY found.position`;

    return this.#member.inTurn(async (query) => {
      const passed = [...except];
      for (;;) {
        const keys = passed.flatMap(({ key }) => key ?? []);
        const began = performance.now();
        const found = await query<ClaimedRow>(claim, [
          this.#member.id,
          max,
          positionsOf(passed),
          keys,
          this.#budget.bytes,
        ]);
        const rows = found.filter(({ claims }) => claims > 0);
        if (rows.length === 0 && found.length > 0) {
          passed.push(...found);
          continue;
        }
        const isSpent = this.#budget.spend(rows, performance.now() - began);
        if (isSpent || rows.length === max || rows.length < found.length) this.#changed = true;
        else await this.#wakeWhenDue(query);
        return rows;
      }
    }, opening);
  }

  /** Resolves when `take` is worth calling again: at a notice, when a row falls due, or after `pollMs`. */
  async changed(): Promise<void> {
    if (!this.#changed) await new Promise<void>((resolve) => (this.#wake = resolve));
    this.#changed = false;
  }

  wake(): void {
    this.#changed = true;
    this.#wake?.();
  }

  /** Puts off a row that could not be sent. The later rows of its key go on. */
  async putOff({ position }: ClaimedRow, delayMs: number): Promise<void> {
    await this.#connection.transaction((query) =>
      query(
        `UPDATE ${this.#connection.schema}.outbox
         SET state = 'retrying', relay = NULL, claims = 0, failed_sends = failed_sends + 1,
           due_at = clock_timestamp() + $3 * interval '1 ms'
         WHERE position = $1 AND relay = $2`,
        [position, this.#member.id, delayMs],
      ),
    );
    this.wake();
  }

  /** Gives back every row, once the writes that were asked for are done. */
  async close(): Promise<void> {
    await this.#connection.transaction((query) => this.#giveBack(query, null));
  }

  async #giveBack(query: Query, positions: string[] | null): Promise<void> {
    const { schema, config } = this.#connection;
    await query(
      `WITH given AS (
         UPDATE ${schema}.outbox SET state = 'ready', relay = NULL, claims = claims - 1
         WHERE state = 'claimed' AND relay = $1 AND ($2::bigint[] IS NULL OR position = ANY ($2)))
       SELECT pg_notify('${CHANNEL}', $3)`,
      [this.#member.id, positions, config.schemaName],
    );
  }

  async #wakeWhenDue(query: Query): Promise<void> {
    // A due row that is locked would wake the relay without end, so only the poll finds that one.
    const [next] = await query<{ ms: string }>(
      `SELECT (extract(epoch FROM due_at - clock_timestamp()) * 1000)::text AS ms FROM ${this.#connection.schema}.outbox
       WHERE state IN ('scheduled', 'retrying') AND due_at > now() ORDER BY due_at LIMIT 1`,
    );
    clearTimeout(this.#dueTimer);
    const ms = Math.ceil(Number(next?.ms));
    if (ms < this.#member.pollMs) this.#dueTimer = setTimeout(() => this.wake(), Math.max(0, ms));
  }
}
