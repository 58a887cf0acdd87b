import type { GroupRecord, GroupState, LaneMessage, Lanes, QueueDepth } from '../../../broker/adapter.js';
import { DURABLY } from '../transaction.js';
import { hasReady } from './claim-query.js';
import { IS_DEAD, takenForDead, WITHOUT_WAITING_FOR_DISK } from './membership.js';
import type { OwnConnection, Query } from './own-connection.js';
import { GROUP_CHANNEL, keyText, textOf } from './tables.js';

interface NewRow {
  readonly lane: string;
  readonly message: LaneMessage;
  readonly isHeld: boolean;
  /** Set once it is stored. */
  position?: string;
}

/** The lanes of an outbox, which are rows of its table, and the record of its known listeners. */
export class TableLanes implements Lanes {
  /** The relay that uses this connection, if it is one's. */
  relay: string | undefined;
  readonly #connection: OwnConnection;
  readonly #insert: (row: NewRow) => Promise<void>;

  constructor(connection: OwnConnection) {
    this.#connection = connection;
    // The original is deleted only afterwards, and a crash that undoes the copy undoes that too.
    this.#insert = connection.batched((query, rows) => this.#write(query, rows), WITHOUT_WAITING_FOR_DISK);
  }

  async read(): Promise<GroupState> {
    return (await this.#connection.transaction((query) => this.look(query, []))).state;
  }

  /** Reads the group's state, and which of these lanes have a ready row. */
  async look(query: Query, lanes: string[]): Promise<{ state: GroupState; ready: string[] }> {
    const { schema } = this.#connection;
    const [row] = await query<{ found: string }>(
      `SELECT json_build_object(
         'state', json_strip_nulls(json_build_object(
           'record', (SELECT json_build_object('revision', revision, 'text', record, 'ordered', ordered)
             FROM ${schema}.outbox_group WHERE revision > 0),
           'members', ARRAY(SELECT announcement FROM ${schema}.outbox_relays
             WHERE announcement IS NOT NULL AND NOT ${IS_DEAD} ORDER BY id))),
         'ready', ARRAY(SELECT name FROM unnest($1::text[]) name WHERE ${hasReady(`${schema}.outbox`, 'name')})
       )::text AS found`,
      [lanes],
    );
    return JSON.parse(row!.found) as { state: GroupState; ready: string[] };
  }

  async save({ revision, text, ordered }: GroupRecord): Promise<boolean> {
    const { schema, config } = this.#connection;
    const saved = await this.#connection.query(
      `UPDATE ${schema}.outbox_group SET revision = $1, record = $2, ordered = $3 WHERE revision = $1 - 1
       RETURNING pg_notify('${GROUP_CHANNEL}', $4), ${DURABLY}`,
      [revision, text, ordered, config.schemaName],
    );
    return saved.length > 0;
  }

  add(lane: string, message: LaneMessage): Promise<void> {
    return this.#insert({ lane, message, isHeld: false });
  }

  /** Adds a row that this relay has claimed from the start, and resolves to its position. */
  async hold(lane: string, message: LaneMessage): Promise<string> {
    const row: NewRow = { lane, message, isHeld: true };
    await this.#insert(row);
    return row.position!;
  }

  async depth(lane: string): Promise<QueueDepth> {
    const [row] = await this.#connection.query<{ depth: string }>(
      `SELECT json_strip_nulls(json_build_object(
         'waiting', count(*) FILTER (WHERE state = 'ready'),
         'unacknowledged', count(*) FILTER (WHERE state = 'claimed'),
         'oldestAgeMs', round(extract(epoch FROM clock_timestamp() - min(due_at)) * 1000)
       ))::text AS depth FROM ${this.#connection.schema}.outbox WHERE lane <> '' AND lane = $1`,
      [lane],
    );
    return JSON.parse(row!.depth) as QueueDepth;
  }

  remove(lane: string): Promise<unknown> {
    return this.#connection.query(
      `DELETE FROM ${this.#connection.schema}.outbox WHERE lane <> '' AND lane = $1`,
      [lane],
    );
  }

  /** A relay that has lost its claims writes nothing, since its copies would come after those of its successor. */
  async #write(query: Query, rows: NewRow[]): Promise<void> {
    const { schema, config } = this.#connection;
    const added = await query<{ position: string }>(
      `WITH added AS (
         INSERT INTO ${schema}.outbox (lane, key, body, note, state, relay, claims)
         SELECT lane, key, body, note, CASE WHEN held THEN 'claimed' ELSE 'ready' END, CASE WHEN held THEN $6::uuid END, held::integer
         FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::boolean[]) AS given (lane, key, body, note, held)
         WHERE $6 IS NULL OR EXISTS (SELECT FROM ${schema}.outbox_relays WHERE id = $6 FOR KEY SHARE)
         RETURNING position)
       SELECT position::text, (SELECT pg_notify('${GROUP_CHANNEL}', $7)) FROM added ORDER BY added.position`,
      [
        rows.map(({ lane }) => lane),
        rows.map(({ message }) => keyText(message.line)),
        rows.map(({ message }) => textOf(message.body)),
        rows.map(({ message }) => message.note),
        rows.map(({ isHeld }) => isHeld),
        this.relay,
        config.schemaName,
      ],
    );
    if (added.length === 0) throw takenForDead();
    for (const [index, row] of rows.entries()) row.position = added[index]!.position;
  }
}
