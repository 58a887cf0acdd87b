import type { Connection } from './connection.js';
import type { ListenerRecord, Store, StoreBatch } from './records.js';

/** Names that are made at run time would otherwise add rows for ever. */
const MAX_REMOVED_LISTENERS = 10_000;

/** A function that was left out would read as its option's default, such as a retry with no pause. */
const asJson = (options: ListenerRecord['options']): string =>
  JSON.stringify(options, (_, value: unknown) => (typeof value === 'function' ? null : value));

export async function writeListeners(db: Connection, batch: StoreBatch): Promise<void> {
  const { time, complete, registered, removed } = batch;
  if (complete) await db.each('UPDATE listeners SET removed_at = ? WHERE removed_at IS NULL', [[time]]);
  await db.each(
    'UPDATE listeners SET removed_at = ? WHERE app = ? AND name = ? AND occurrence = ?',
    removed.map(({ app, name, occurrence }) => [time, app ?? '', name, occurrence]),
  );
  await db.each(
    `INSERT INTO listeners (app, name, occurrence, pattern, mode, backpressure, options, registered_at)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?)
     ON CONFLICT (app, name, occurrence) DO UPDATE SET
       pattern = excluded.pattern, mode = excluded.mode, backpressure = excluded.backpressure,
       options = excluded.options, registered_at = excluded.registered_at, removed_at = NULL`,
    registered.map(({ app, name, occurrence, pattern, mode, backpressure, options }) => {
      return [app ?? '', name, occurrence, pattern, mode, backpressure, asJson(options), time];
    }),
  );
  await db.exec(
    `DELETE FROM listeners WHERE id IN (
       SELECT id FROM listeners WHERE removed_at IS NOT NULL
       ORDER BY removed_at DESC LIMIT -1 OFFSET ${MAX_REMOVED_LISTENERS})`,
  );
}

export async function readListeners(db: Connection): ReturnType<Store['listeners']> {
  const rows = await db.all<Omit<ListenerRecord, 'options'> & { options: string; removedAt: number | null }>(
    `SELECT nullif(app, '') AS app, name, occurrence, pattern, mode, backpressure, options,
       removed_at AS removedAt
     FROM listeners ORDER BY id`,
  );
  return rows.map((row) => ({ ...row, options: JSON.parse(row.options) as ListenerRecord['options'] }));
}
