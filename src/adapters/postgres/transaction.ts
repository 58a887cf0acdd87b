// Transactions that the server does not keep for a process that is gone.
//
// By default PostgreSQL keeps the transaction of a vanished host, with its locks, for hours. So a live
// transaction here sends a heartbeat, and one that falls silent is ended: by the server, or sooner by a
// transaction that needs its row. Every setting is local to the transaction, as a pooler requires.
import { noop } from 'rxjs';
import { onAbort } from '../../support/on-abort.js';
import { isPromiseLike } from '../../support/promise-like.js';
import { lastOf, type Pool, type PoolClient } from './pool.js';

export type Isolation = 'read committed' | 'repeatable read' | 'serializable';

export interface Transaction {
  /** Once the connection has ended, it rejects with the reason. */
  readonly query: PoolClient['query'];
  /** The server's process that runs it. */
  readonly pid: number;
}

interface TransactionOptions {
  readonly isolation?: Isolation | undefined;
  readonly signal?: AbortSignal;
  /** Where to count the statements that have no answer yet. */
  readonly activity?: { requests: number };
  /** Called when the client has gone back, which after an abort is before `work` has ended. */
  readonly onReleased?: () => void;
}

const HEARTBEAT_MS = 1000;
/** After this much silence, a transaction that waits for this one may end it. */
const TAKEOVER_MS = 3000;
/** After this much, the server does. */
const SILENCE_MS = 20_000;
/** How often the server checks, during a statement, that its client is still there. */
export const CLIENT_CHECK_MS = 100;

/** Every transaction with a heartbeat holds this advisory lock, shared, by which the others know it. */
const HAS_HEARTBEAT = "hashtext('headgate.heartbeat')";

/** An expression that makes the commit wait for the disk. A stricter setting stays as it is. */
export const DURABLY = `
  CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`;

/** An expression that makes the server stop a statement whose client has closed, where it is able to. */
export const CHECKING_THE_CLIENT = `
  CASE WHEN current_setting('client_connection_check_interval', true) IS NOT NULL AND version() LIKE '%linux%'
    THEN set_config('client_connection_check_interval', '${CLIENT_CHECK_MS}', true) END`;

const SETTINGS = `
  SELECT pg_backend_pid() AS pid, pg_advisory_xact_lock_shared(${HAS_HEARTBEAT}, 0), ${DURABLY}, ${CHECKING_THE_CLIENT},
    CASE WHEN current_setting('idle_in_transaction_session_timeout')::interval NOT BETWEEN '1 ms' AND '${SILENCE_MS} ms'
      THEN set_config('idle_in_transaction_session_timeout', '${SILENCE_MS}', true) END`;

/**
 * Runs `work` in a transaction, and then releases `client`. When `signal` aborts, the connection is closed,
 * which stops its statement and rolls the transaction back even if `work` never ends.
 */
export async function inTransaction<T>(
  client: PoolClient,
  work: (tx: Transaction) => Promise<T>,
  { isolation, signal, activity = { requests: 0 }, onReleased }: TransactionOptions,
): Promise<T> {
  /** Set once the client has been released. */
  let end: { reason: unknown } | undefined;
  let heartbeat: NodeJS.Timeout | undefined;
  const release = (destroy: boolean, reason?: unknown): void => {
    if (end) return;
    end = { reason };
    clearInterval(heartbeat);
    stopWatching?.();
    client.release(destroy);
    client.off('error', close);
    onReleased?.();
  };
  const close = (reason: unknown): void => release(true, reason);
  // With no listener, an error on a client that is checked out would end the process.
  client.on('error', close);
  const stopWatching = signal && onAbort(signal, () => close(signal.reason));
  const answered = (): number => activity.requests--;
  const query: Transaction['query'] = (...args) => {
    if (end) return Promise.reject(end.reason);
    const result = client.query(...args);
    // A cursor or a callback gives no promise.
    if (isPromiseLike(result)) {
      activity.requests++;
      result.then(answered, answered);
    }
    return result;
  };
  const beat = (): void => {
    if (activity.requests === 0) query('-- still working').catch(close);
  };

  if (signal?.aborted) release(false, signal.reason);
  try {
    const begin = isolation ? `BEGIN ISOLATION LEVEL ${isolation}` : 'BEGIN';
    const { pid } = lastOf(await query(`${begin}; ${SETTINGS}`)).rows[0] as { pid: number };
    if (!end) heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
    const result = await work({ query, pid });
    clearInterval(heartbeat);
    // PostgreSQL answers the COMMIT of a failed transaction with ROLLBACK, and no error.
    if ((await query('COMMIT')).command !== 'COMMIT') {
      throw new Error('The transaction was rolled back, because a statement in it had failed');
    }
    return result;
  } catch (error) {
    clearInterval(heartbeat);
    await query('ROLLBACK').catch(close);
    throw error;
  } finally {
    release(false, new Error('The transaction has ended'));
  }
}

/**
 * Waits for a statement of `tx`, and meanwhile ends any transaction that blocks it and whose heartbeat has
 * stopped. That takes the same role, or the rights to see and signal its sessions. Without them the server's
 * own limit applies.
 */
export async function endingSilentBlockers<T>(
  pool: Pool,
  tx: Transaction,
  statement: Promise<T>,
): Promise<T> {
  const endThem = `
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE pid = ANY (pg_blocking_pids($1)) AND state = 'idle in transaction'
      AND state_change < now() - interval '${TAKEOVER_MS} ms'
      AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = ${HAS_HEARTBEAT}::oid)`;
  let isWaiting = true;
  const look = async (): Promise<void> => {
    await pool.query(endThem, [tx.pid]).catch(noop);
    if (isWaiting) timer.refresh();
  };
  const timer = setTimeout(() => void look(), HEARTBEAT_MS / 4);
  try {
    return await statement;
  } finally {
    isWaiting = false;
    clearTimeout(timer);
  }
}
