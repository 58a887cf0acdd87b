import { isObject, type Rule } from '../../support/check.js';
import { connect, type Pool } from './pool.js';
import { inTransaction } from './transaction.js';

export const DEFAULT_SCHEMA = 'headgate';

/** PostgreSQL would cut a longer name short without an error. */
export const aSchemaName: Rule = [
  'a name of 1 to 63 bytes',
  (value) => typeof value === 'string' && /^[^\0]+$/.test(value) && Buffer.byteLength(value) <= 63,
];

export const quote = (name: string): string => `"${name.replaceAll('"', '""')}"`;

/** A set of tables. A step takes the quoted schema, and is never changed once it has been released. */
export interface Tables {
  readonly name: 'outbox' | 'inbox';
  readonly steps: readonly ((schema: string) => string)[];
}

/**
 * Makes or upgrades the tables, in one transaction. Processes that do so at once take turns. Tables that
 * are up to date are only read, so that takes no right to create anything.
 */
export async function migrate(pool: Pool, schemaName: string, { name, steps }: Tables): Promise<void> {
  const schema = quote(schemaName);
  return inTransaction(
    await connect(pool),
    async (client) => {
      const finds = async (query: string): Promise<boolean> =>
        (await client.query(query, [schemaName])).rowCount === 1;

      await client.query("SELECT pg_advisory_xact_lock(hashtext('headgate.migrate'), hashtext($1))", [
        schemaName,
      ]);
      if (!(await finds('SELECT FROM pg_namespace WHERE nspname = $1'))) {
        await client.query(`CREATE SCHEMA ${schema}`);
      }
      if (!(await finds("SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'headgate_versions'"))) {
        await client.query(
          `CREATE TABLE ${schema}.headgate_versions (name text PRIMARY KEY, version integer NOT NULL)`,
        );
      }

      const { rows } = await client.query(`SELECT version FROM ${schema}.headgate_versions WHERE name = $1`, [
        name,
      ]);
      const version = Number((rows[0] as { version: number } | undefined)?.version ?? 0);
      if (version === steps.length) return;
      if (version > steps.length) {
        throw new Error(
          `${name}.migrate: the tables in the schema ${schema} have version ${version}, and this Headgate ` +
            `knows versions up to ${steps.length}. Upgrade Headgate`,
        );
      }
      for (const step of steps.slice(version)) await client.query(step(schema));
      await client.query(
        `INSERT INTO ${schema}.headgate_versions VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET version = $2`,
        [name, steps.length],
      );
    },
    // Each statement must see what the process before this one committed.
    { isolation: 'read committed' },
  );
}

const UNDEFINED_TABLE = '42P01';
const UNDEFINED_COLUMN = '42703';

/** For an error from a query of our own tables: says what to do if they are missing or old. */
export function explained({ name }: Tables, error: unknown): unknown {
  return isObject(error) && (error.code === UNDEFINED_TABLE || error.code === UNDEFINED_COLUMN)
    ? new Error(`The ${name}'s tables are missing or out of date: call ${name}.migrate() first`, {
        cause: error,
      })
    : error;
}
