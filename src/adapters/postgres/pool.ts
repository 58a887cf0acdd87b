import { check, withMethod, type Rule } from '../../support/check.js';

/** Anything with the `query` of `pg`: a client, a pool, or a wrapper around an ORM's transaction. */
export interface Queryable {
  query(text: string, values: unknown[]): PromiseLike<unknown>;
}

export interface QueryResult {
  readonly command: string;
  readonly rowCount: number | null;
  readonly rows: unknown[];
}

/** What is used of a `pg.PoolClient`. */
export interface PoolClient {
  query(text: string, values?: unknown[]): Promise<QueryResult>;
  on(event: 'error', listener: (error: Error) => void): unknown;
  on(event: 'notification', listener: (message: { payload?: string | undefined }) => void): unknown;
  off(event: 'error', listener: (error: Error) => void): unknown;
  release(destroy?: boolean): void;
}

/** What is used of a `pg.Pool`. It is described by its shape, so that these types need no `@types/pg`. */
export interface Pool {
  query(text: string, values?: unknown[]): Promise<QueryResult>;
  connect(): Promise<PoolClient>;
  readonly totalCount: number;
  readonly options?: { readonly max?: number | undefined };
}

const [, hasMethods] = withMethod('', 'query', 'connect');
/** A `pg.Client` has the same methods, and no count. */
const aPool: Rule = ['a pg.Pool', (value) => hasMethods(value) && 'totalCount' in (value as object)];

export function checkPool(call: string, pool: unknown): void {
  // A string is not shown, since it is likely to be a URL with a password.
  if (typeof pool === 'string') throw new TypeError(`${call}: pool must be a pg.Pool; got a string`);
  check(call, 'pool', pool, aPool);
}

/**
 * Runs `work` in a transaction on a connection of its own. When `signal` aborts, the connection is closed,
 * which rolls the transaction back even if `work` never ends.
 */
export async function inTransaction<T>(
  pool: Pool,
  work: (client: PoolClient) => Promise<T>,
  { begin = 'BEGIN', signal }: { begin?: string; signal?: AbortSignal } = {},
): Promise<T> {
  const client = await pool.connect();
  let released = false;
  const release = (destroy: boolean): void => {
    if (released) return;
    released = true;
    signal?.removeEventListener('abort', close);
    client.release(destroy);
    client.off('error', close);
  };
  const close = (): void => release(true);
  // With no listener, an error on a client that is checked out would end the process.
  client.on('error', close);
  signal?.addEventListener('abort', close);

  try {
    signal?.throwIfAborted();
    await client.query(begin);
    const result = await work(client);
    // PostgreSQL answers the COMMIT of a failed transaction with ROLLBACK, and no error.
    if ((await client.query('COMMIT')).command !== 'COMMIT') {
      throw new Error('The transaction was rolled back, because a statement in it had failed');
    }
    return result;
  } catch (error) {
    if (!released) await client.query('ROLLBACK').catch(close);
    throw error;
  } finally {
    release(false);
  }
}
