import { noop } from 'rxjs';
import { DURABLY } from '../transaction.js';
import { ByteBudget } from './byte-budget.js';
import { claimQuery, hasReady, lineByLine, oldestFirst } from './claim-query.js';
import { Membership, WITHOUT_WAITING_FOR_DISK } from './membership.js';
import type { OwnConnection, Query } from './own-connection.js';
import { CHANNEL, GROUP_CHANNEL, NO_LANE } from './tables.js';

export interface ClaimedRow {
  readonly position: string;
  readonly line: string;
  readonly key: string | null;
  readonly body: string;
  readonly note: string | null;
  /** This claim, and the earlier ones that ended with their relay. */
  readonly claims: number;
  readonly failedSends: number;
  /** That of the group's record, when the row was claimed. */
  readonly revision: number;
  /** The ordered lanes that have a row of this key, with spaces between them. */
  readonly behind: string | null;
}

type RowId = Pick<ClaimedRow, 'position'>;
/** A row to pass over, a key, or both. */
type Exception = Partial<Pick<ClaimedRow, 'position' | 'key'>>;

const positionsOf = (rows: readonly Partial<RowId>[]): string[] =>
  rows.flatMap(({ position }) => position ?? []);

/**
 * One relay's share of the outbox, for the life of one connection.
 *
 * Relays claim in turn, oldest rows first, and leave alone the keys of which another has rows. So one
 * relay at a time has a key, and has its earliest rows. The same holds within each lane.
 */
export class Claims {
  /** Deletes a row that is done. */
  readonly remove: (row: RowId) => Promise<void>;
  /** Gives a row back, in its place. */
  readonly release: (row: RowId) => Promise<void>;
  membership!: Membership;
  readonly #connection: OwnConnection;
  readonly #table: string;
  readonly #budget: ByteBudget;
  /** For each lane, where the last claim that went line by line ended, so that every line gets a turn. */
  readonly #lastLines = new Map<string, string | undefined>();
  /** Whether a claim of the queue may find something that the last one did not. */
  #changed = false;
  #wake: (() => void) | undefined;
  #dueTimer: NodeJS.Timeout | undefined;

  /** @param onGroupChange Called when a lane, the record or the relays may have changed. */
  static async open(connection: OwnConnection, onGroupChange: () => void = noop): Promise<Claims> {
    const claims = new Claims(connection);
    claims.membership = await Membership.join(connection, {
      queue: () => claims.wake(),
      group: onGroupChange,
    });
    return claims;
  }

  private constructor(connection: OwnConnection) {
    this.#connection = connection;
    this.#table = `${connection.schema}.outbox`;
    this.#budget = new ByteBudget(connection.config.claimIdleMs);
    this.remove = connection.batched(
      (query, rows) => query(`DELETE FROM ${this.#table} WHERE position = ANY ($1)`, [positionsOf(rows)]),
      WITHOUT_WAITING_FOR_DISK,
    );
    this.release = connection.batched((query, rows) => this.#giveBack(query, positionsOf(rows)));
    connection.context.signal.addEventListener('abort', () => {
      clearTimeout(this.#dueTimer);
      this.wake();
    });
  }

  /**
   * Claims up to `max` rows of the queue.
   *
   * A commit that did not wait for the disk is visible all the same, and a crash would undo it. The claim's
   * own commit does wait, and so takes every earlier one to the disk before its event is sent.
   */
  take(max: number, except: readonly Exception[] = []): Promise<ClaimedRow[]> {
    const opening = `
      SELECT ${DURABLY};
      UPDATE ${this.#table} SET state = 'ready' WHERE position = ANY (ARRAY(
        SELECT position FROM ${this.#table} WHERE state IN ('scheduled', 'retrying') AND due_at <= now()
        ORDER BY due_at LIMIT ${max} FOR UPDATE SKIP LOCKED))`;
    return this.membership.inTurn(async (query) => {
      const { rows, mayHaveMore } = await this.#claim(query, NO_LANE, max, except);
      if (mayHaveMore) this.#changed = true;
      return rows;
    }, opening);
  }

  /** Claims `max` rows of a lane, or fewer if it has no more for this relay. */
  async takeFromLane(lane: string, max: number, except: readonly Exception[]): Promise<ClaimedRow[]> {
    const taken: ClaimedRow[] = [];
    for (;;) {
      const { rows, mayHaveMore } = await this.membership.inTurn(
        (query) => this.#claim(query, lane, max - taken.length, except),
        WITHOUT_WAITING_FOR_DISK,
      );
      for (const row of rows) taken.push(row);
      if (!mayHaveMore || taken.length === max) return taken;
    }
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
  async putOff({ position }: RowId, delayMs: number): Promise<void> {
    await this.#connection.query(
      `UPDATE ${this.#table}
       SET state = 'retrying', relay = NULL, claims = 0, failed_sends = failed_sends + 1,
         due_at = clock_timestamp() + $3 * interval '1 ms'
       WHERE position = $1 AND relay = $2`,
      [position, this.membership.id, delayMs],
    );
    this.wake();
  }

  /** Gives back every row and leaves the group, once the writes that were asked for are done. */
  async close(): Promise<void> {
    await Promise.all([
      this.membership.announce(null),
      this.#connection.transaction((query) => this.#giveBack(query, null)),
    ]);
  }

  async #giveBack(query: Query, positions: string[] | null): Promise<void> {
    await query(
      `WITH given AS (
         UPDATE ${this.#table} SET state = 'ready', relay = NULL, claims = claims - 1
         WHERE state = 'claimed' AND relay = $1 AND ($2::bigint[] IS NULL OR position = ANY ($2)))
       SELECT pg_notify('${CHANNEL}', $3), pg_notify('${GROUP_CHANNEL}', $3)`,
      [this.membership.id, positions, this.#connection.config.schemaName],
    );
  }

  async #claim(
    query: Query,
    lane: string,
    max: number,
    except: readonly Exception[],
  ): Promise<{ rows: ClaimedRow[]; mayHaveMore: boolean }> {
    const passed = [...except];
    const claimBy = async (pick: string): Promise<ClaimedRow[]> => {
      const keys = passed.flatMap(({ key }) => key ?? []);
      const values = [this.membership.id, lane, max, this.#budget.bytes, positionsOf(passed), keys];
      const began = performance.now();
      const found = await query<ClaimedRow>(claimQuery(this.#connection.schema, pick), values);
      const rows = found.filter(({ claims }) => claims > 0);
      this.#budget.spend(rows, performance.now() - began);
      if (rows.length > 0 || found.length === 0) return rows;
      // All of them were locked.
      passed.push(...found);
      return claimBy(pick);
    };

    let rows = await claimBy(oldestFirst(this.#table));
    const isAnyLeft = rows.length === max || (await this.#lookAhead(query, lane));
    if (rows.length === 0 && isAnyLeft) {
      const lastLine = this.#lastLines.get(lane);
      rows = await claimBy(lineByLine(this.#table, lastLine));
      if (rows.length === 0 && lastLine) rows = await claimBy(lineByLine(this.#table, undefined));
      const lines = rows.map(({ line }) => BigInt(line));
      this.#lastLines.set(lane, lines.length > 0 ? `${lines.reduce((a, b) => (a > b ? a : b))}` : undefined);
    }
    return { rows, mayHaveMore: isAnyLeft && rows.length > 0 };
  }

  /** Says whether ready rows are left, and sets the timer for the next row that falls due. */
  async #lookAhead(query: Query, lane: string): Promise<boolean> {
    // A due row that is locked would wake the relay without end, so only the poll finds that one.
    const [next] = await query<{ isAnyLeft: boolean | null; ms: string | null }>(
      `SELECT ${hasReady(this.#table, '$1')} AS "isAnyLeft", (
         SELECT (extract(epoch FROM due_at - clock_timestamp()) * 1000)::text FROM ${this.#table}
         WHERE state IN ('scheduled', 'retrying') AND due_at > now() ORDER BY due_at LIMIT 1) AS ms`,
      [lane],
    );
    if (lane === NO_LANE) {
      clearTimeout(this.#dueTimer);
      const ms = Math.ceil(Number(next!.ms ?? Infinity));
      if (ms < this.membership.pollMs) this.#dueTimer = setTimeout(() => this.wake(), Math.max(0, ms));
    }
    return next!.isAnyLeft !== null;
  }
}
