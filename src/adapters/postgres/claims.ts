import { createHash, randomUUID } from 'node:crypto';
import { CHANNEL } from './outbox-tables.js';
import type { OwnConnection, Query } from './own-connection.js';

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

/** For writes that a crash of the server may undo: it ends every claim anyway, and a row may come twice. */
const WITHOUT_WAITING_FOR_DISK = 'SET LOCAL synchronous_commit = off;';

const positionsOf = (rows: readonly ClaimedRow[]): string[] => rows.map(({ position }) => position);

/**
 * One relay's share of the outbox, for the life of one connection.
 *
 * Relays claim in turn, oldest rows first, and leave alone the keys of which another has rows. So one
 * relay at a time has a key, and has its earliest rows. Claims end when the relay's connection is gone from
 * the server, or has been silent for `claimIdleMs`.
 */
export class Claims {
  /** Deletes a row that is done. */
  readonly remove: (row: ClaimedRow) => Promise<void>;
  /** Gives a row back, in its place. */
  readonly release: (row: ClaimedRow) => Promise<void>;
  readonly #connection: OwnConnection;
  readonly #id = randomUUID();
  /** The same for all relays of this outbox. */
  readonly #lockKey: number;
  /** Whether a claim may find something that the last one did not. */
  #changed = false;
  #wake: (() => void) | undefined;
  #tendTimer: NodeJS.Timeout | undefined;
  #dueTimer: NodeJS.Timeout | undefined;

  static async open(connection: OwnConnection): Promise<Claims> {
    const claims = new Claims(connection);
    await connection.listen(() => claims.wake());
    await claims.#tend(true);
    return claims;
  }

  private constructor(connection: OwnConnection) {
    this.#connection = connection;
    this.#lockKey = createHash('sha256').update(connection.schema).digest().readUIntBE(0, 3);
    this.remove = connection.batched(
      (query, rows) =>
        query(`DELETE FROM ${connection.schema}.outbox WHERE position = ANY ($1)`, [positionsOf(rows)]),
      WITHOUT_WAITING_FOR_DISK,
    );
    this.release = connection.batched((query, rows) => this.#giveBack(query, positionsOf(rows)));
    connection.context.signal.addEventListener('abort', () => {
      clearTimeout(this.#tendTimer);
      clearTimeout(this.#dueTimer);
      this.wake();
    });
  }

  /** Claims up to `max` rows, oldest first. It passes over the rows in `except`, and all of their keys. */
  take(max: number, except: readonly ClaimedRow[] = []): Promise<ClaimedRow[]> {
    const { schema } = this.#connection;
    const makeDueReady = `
      UPDATE ${schema}.outbox SET state = 'ready' WHERE position = ANY (ARRAY(
        SELECT position FROM ${schema}.outbox
        WHERE state IN ('scheduled', 'retrying') AND due_at <= now() ORDER BY due_at LIMIT ${max}))`;
    const claim = `
      WITH claimed AS (
        UPDATE ${schema}.outbox SET state = 'claimed', relay = $1, claims = claims + 1
        WHERE position = ANY (ARRAY(
          SELECT position FROM (
            SELECT position, key FROM ${schema}.outbox
            WHERE state = 'ready' AND position <> ALL ($3) AND (key IS NULL OR key <> ALL ($4))
            ORDER BY position LIMIT $2::integer + ${LOOK_AHEAD}
          ) oldest
          WHERE key IS NULL OR key NOT IN (
            SELECT key FROM ${schema}.outbox WHERE state = 'claimed' AND relay <> $1 AND key IS NOT NULL)
          ORDER BY position LIMIT $2))
        RETURNING *)
      SELECT position::text, key, body, note, claims, failed_sends AS "failedSends"
      FROM claimed ORDER BY claimed.position`;
    const keys = except.flatMap(({ key }) => key ?? []);

    return this.#inTurn(async (query) => {
      const rows = await query<ClaimedRow>(claim, [this.#id, max, positionsOf(except), keys]);
      if (rows.length < max) await this.#wakeWhenDue(query);
      else this.#changed = true;
      return rows;
    }, makeDueReady);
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
        [position, this.#id, delayMs],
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
      [this.#id, positions, config.schemaName],
    );
  }

  /** Runs `work` while no other relay of this outbox claims. */
  #inTurn<T>(work: (query: Query) => Promise<T>, opening = ''): Promise<T> {
    return this.#connection.transaction(
      work,
      `${WITHOUT_WAITING_FOR_DISK}
       SELECT pg_advisory_xact_lock(hashtext('headgate.outbox'), ${this.#lockKey});
       ${opening}`,
    );
  }

  async #wakeWhenDue(query: Query): Promise<void> {
    const { schema, config } = this.#connection;
    const [next] = await query<{ ms: string }>(
      `SELECT (extract(epoch FROM due_at - clock_timestamp()) * 1000)::text AS ms FROM ${schema}.outbox
       WHERE state IN ('scheduled', 'retrying') ORDER BY due_at LIMIT 1`,
    );
    clearTimeout(this.#dueTimer);
    const ms = Math.ceil(Number(next?.ms));
    if (ms < config.pollMs) this.#dueTimer = setTimeout(() => this.wake(), Math.max(0, ms));
  }

  /** Renews this relay's claims, ends those of dead relays, and polls. It repeats until the connection ends. */
  async #tend(isFirst = false): Promise<void> {
    const { schema, config, context } = this.#connection;
    await this.#inTurn(async (query) => {
      const expiry = "clock_timestamp() + $2 * interval '1 ms'";
      const renewed = await query(
        isFirst
          ? `INSERT INTO ${schema}.outbox_relays VALUES ($1, pg_backend_pid(), ${expiry}) RETURNING id`
          : `UPDATE ${schema}.outbox_relays SET pid = pg_backend_pid(), expires_at = ${expiry}
             WHERE id = $1 RETURNING id`,
        [this.#id, config.claimIdleMs],
      );
      if (renewed.length === 0) throw new Error('another relay took this one for dead, and ended its claims');
      await query(`
        DELETE FROM ${schema}.outbox_relays
        WHERE expires_at < now() OR pid NOT IN (SELECT pid FROM pg_stat_activity);
        UPDATE ${schema}.outbox SET state = 'ready', relay = NULL
        WHERE state = 'claimed' AND relay NOT IN (SELECT id FROM ${schema}.outbox_relays)`);
    });
    if (context.signal.aborted) return;
    this.wake();
    const pauseMs = Math.min(config.pollMs, config.claimIdleMs / 3);
    this.#tendTimer = setTimeout(() => void this.#tend().catch(context.lost), pauseMs);
  }
}
