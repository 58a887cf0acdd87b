import type { Connection } from './connection.js';
import type { FailureHistory, FailureRecord, StoreBatch } from './records.js';

export interface Retention {
  maxFailures: number;
  maxFailureAgeMs: number;
}

const keyColumns = ['listener', 'error_name', 'error_message'] as const;
const failureColumns = [
  ...keyColumns,
  'time',
  'topic',
  'event_id',
  'outcome',
  'attempts',
  'error_stack',
] as const;
const groupColumns = [...failureColumns, 'count', 'first_time'] as const;

const into = (table: string, columns: readonly string[]): string =>
  `INTO ${table} (app, occurrence, ${columns.join()}) VALUES (?, ?${', ?'.repeat(columns.length)})`;

const select = (table: string, columns: readonly string[]): string =>
  `SELECT nullif(app, '') AS app, occurrence, ${columns.join()} FROM ${table}`;

function rowsOf<Item extends FailureRecord, Column extends keyof Item>(
  items: Item[] = [],
  columns: readonly Column[],
): (string | number | Item[Column])[][] {
  return items.map((item) => [
    item.app ?? '',
    item.occurrence ?? 1,
    ...columns.map((column) => item[column]),
  ]);
}

/** A table's ids: every listener's latest row, then every listener's row before that, and so on. */
const byShare = (table: string): string =>
  `SELECT id FROM ${table}
   ORDER BY row_number() OVER (PARTITION BY app, listener, occurrence ORDER BY time DESC, id DESC), id DESC`;

async function trim(db: Connection, table: string, time: number, retention: Retention): Promise<void> {
  const { maxFailures, maxFailureAgeMs } = retention;
  await db.each(`DELETE FROM ${table} WHERE time < ?`, [[time - maxFailureAgeMs]]);
  const [size] = await db.all<{ rows: number }>(`SELECT count(*) AS rows FROM ${table}`);
  if (size!.rows <= maxFailures) return;
  await db.exec(`DELETE FROM ${table} WHERE id IN (${byShare(table)} LIMIT -1 OFFSET ${maxFailures})`);
}

export async function writeFailures(db: Connection, batch: StoreBatch, retention: Retention): Promise<void> {
  await db.each(`INSERT ${into('failures', failureColumns)}`, rowsOf(batch.failures, failureColumns));
  await db.each(
    `DELETE FROM failure_groups WHERE (app, occurrence, ${keyColumns.join()}) = (?, ?, ?, ?, ?)`,
    rowsOf(batch.removedGroups, keyColumns),
  );
  await db.each(`REPLACE ${into('failure_groups', groupColumns)}`, rowsOf(batch.groups, groupColumns));
  await trim(db, 'failures', batch.time, retention);
  await trim(db, 'failure_groups', batch.time, retention);
}

export function readFailures(db: Connection, limit: number): Promise<FailureRecord[]> {
  return db.all(`${select('failures', failureColumns)} ORDER BY id DESC LIMIT ?`, limit);
}

export async function readFailureHistory(db: Connection, limit: number): Promise<FailureHistory> {
  return {
    failures: await db.all(
      `${select('failures', failureColumns)} WHERE id IN (${byShare('failures')} LIMIT ?) ORDER BY id DESC`,
      limit,
    ),
    groups: await db.all(`${select('failure_groups', groupColumns)} ORDER BY time DESC, id DESC`),
  };
}
