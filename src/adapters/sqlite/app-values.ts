import type { Connection } from './connection.js';

/** What apps remember: JSON texts, by app and key. Calls take effect in the order in which they are made. */
export interface AppValues {
  /** Resolves to `undefined` for a key that has no value. */
  getValue(app: string, key: string): Promise<string | undefined>;
  /** The value is on the disk once this resolves. */
  setValue(app: string, key: string, json: string): Promise<void>;
  deleteValue(app: string, key: string): Promise<void>;
}

type Use = <Result>(work: (db: Connection) => Promise<Result>) => Promise<Result>;

/** Escaped as in JSON, because a NUL or half a surrogate pair would not survive, and two keys would become one. */
const address = (...names: string[]): string[] => names.map((name) => JSON.stringify(name).slice(1, -1));

export function appValues(use: Use): AppValues {
  const change = (sql: string, row: string[]): Promise<void> =>
    use((db) => db.transaction(() => db.each(sql, [row])));

  return {
    async getValue(app, key) {
      const sql = 'SELECT value FROM app_values WHERE app = ? AND key = ?';
      const [row] = await use((db) => db.all<{ value: string }>(sql, ...address(app, key)));
      return row?.value;
    },
    setValue: (app, key, json) =>
      change('REPLACE INTO app_values (app, key, value) VALUES (?, ?, ?)', [...address(app, key), json]),
    deleteValue: (app, key) => change('DELETE FROM app_values WHERE app = ? AND key = ?', address(app, key)),
  };
}
