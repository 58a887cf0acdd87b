import { noop } from 'rxjs';
import { isObject } from '../../../support/check.js';
import type { IoTurns } from '../../../support/io-turns.js';
import type { Pool, PoolClient } from '../pool.js';

const LABEL_LENGTH = 40;

function labelOf(statement: unknown): string {
  const sql = String(isObject(statement) ? statement.text : statement);
  const text = sql.split(';')[0]!.trim().replaceAll(/\s+/g, ' ');
  return text.length > LABEL_LENGTH ? `${text.slice(0, LABEL_LENGTH)}...` : text;
}

/** A cursor or a callback gives no promise, and so cannot be made to wait. */
const givesPromise = (args: unknown[]): boolean =>
  typeof args.at(-1) !== 'function' && !(isObject(args[0]) && 'submit' in args[0]);

/** The client of a transaction under test. Each statement waits for its turn, and they keep their order. */
export function inTurns(client: PoolClient, pool: Pool, turns: IoTurns): PoolClient {
  const blockers = 'SELECT FROM unnest(pg_blocking_pids($1))';
  const isBlocked = async (): Promise<boolean> => !!(await pool.query(blockers, [client.processID])).rowCount;
  let previous: Promise<unknown> = Promise.resolve();
  return {
    query(...args) {
      if (!givesPromise(args)) return client.query(...args);
      const result = previous.then(() =>
        turns.request(
          labelOf(args[0]),
          () => client.query(...args),
          client.processID ? isBlocked : undefined,
        ),
      );
      previous = result.catch(noop);
      return result;
    },
    on: client.on.bind(client),
    off: client.off.bind(client),
    release: (destroy) => client.release(destroy),
  };
}
