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

/** For a text of several statements, pg gives a result for each. */
export const lastOf = (results: QueryResult): QueryResult => [results].flat().at(-1)!;

/** What is used of a `pg.PoolClient`. */
export interface PoolClient {
  query(text: string, values?: unknown[]): Promise<QueryResult>;
  on(event: 'error', listener: (error: Error) => void): unknown;
  on(
    event: 'notification',
    listener: (message: { channel: string; payload?: string | undefined }) => void,
  ): unknown;
  off(event: 'error', listener: (error: Error) => void): unknown;
  release(destroy?: boolean): void;
  readonly processID?: number | null;
}

/** What is used of a `pg.Pool`. It is described by its shape, so that these types need no `@types/pg`. */
export interface Pool {
  query(text: string, values?: unknown[]): Promise<QueryResult>;
  connect(): Promise<PoolClient>;
  readonly totalCount: number;
  readonly idleCount?: number;
  readonly options?: { max?: number | undefined; connectionTimeoutMillis?: number | undefined };
}

const [, hasMethods] = withMethod('', 'query', 'connect');
/** A `pg.Client` has the same methods, and no count. */
const aPool: Rule = ['a pg.Pool', (value) => hasMethods(value) && 'totalCount' in (value as object)];

export function checkPool(call: string, pool: unknown): void {
  // A string is not shown, since it is likely to be a URL with a password.
  if (typeof pool === 'string') throw new TypeError(`${call}: pool must be a pg.Pool; got a string`);
  check(call, 'pool', pool, aPool);
}

/** How long a new connection may take, in a pool that sets no limit of its own. */
export const CONNECT_TIMEOUT_MS = 10_000;

/**
 * Takes a connection, and gives up on a new one that the server does not answer.
 *
 * pg sets no limit by default, and a caller that merely stops waiting leaves the attempt in the pool for
 * good. Only the pool can end it. The pool reads its limit within `connect`, so it is set for that one call.
 */
export function connect(pool: Pool, timeoutMs = CONNECT_TIMEOUT_MS): Promise<PoolClient> {
  const { options } = pool;
  const makesNewOne = !pool.idleCount && pool.totalCount < (options?.max ?? 0);
  if (!options || !makesNewOne || options.connectionTimeoutMillis) return pool.connect();
  const before = options.connectionTimeoutMillis;
  options.connectionTimeoutMillis = timeoutMs;
  try {
    return pool.connect();
  } finally {
    options.connectionTimeoutMillis = before;
  }
}
