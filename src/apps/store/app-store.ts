import { jsonFlaw } from '../../broker/wire/json-check.js';
import { aName, check } from '../../support/check.js';

/** What one app remembers. Calls take effect in the order in which they were made. */
export interface AppStore {
  /** A copy of the value, or `undefined`. Its type is your claim. */
  readonly get: <Value = unknown>(key: string) => Promise<Value | undefined>;
  /** Takes what JSON can carry, up to 1 MB. Once it resolves, the value outlives the process. */
  readonly set: (key: string, value: unknown) => Promise<void>;
  readonly delete: (key: string) => Promise<void>;
}

/** Keeps the values of all apps, as JSON text. What `openStore` of `headgate/sqlite` resolves to is one. */
export interface ValueStore {
  getValue(app: string, key: string): Promise<string | undefined>;
  setValue(app: string, key: string, json: string): Promise<void>;
  deleteValue(app: string, key: string): Promise<void>;
}

const MAX_LENGTH = 2 ** 20;

export function valuesInMemory(): ValueStore {
  const values = new Map<string, string>();
  return {
    getValue: async (...place) => values.get(JSON.stringify(place)),
    setValue: async (app, key, json) => void values.set(JSON.stringify([app, key]), json),
    deleteValue: async (...place) => void values.delete(JSON.stringify(place)),
  };
}

export function createAppStore(app: string, values: ValueStore): AppStore {
  return {
    async get(key) {
      check('store.get', 'key', key, aName);
      const json = await values.getValue(app, key);
      return json === undefined ? undefined : (JSON.parse(json) as never);
    },
    async set(key, value) {
      check('store.set', 'key', key, aName);
      const flaw = value === undefined ? 'it is undefined. Use delete' : jsonFlaw(value, MAX_LENGTH);
      if (flaw) throw new TypeError(`store.set: the value of '${key}' must be JSON of up to 1 MB: ${flaw}`);
      await values.setValue(app, key, JSON.stringify(value));
    },
    async delete(key) {
      check('store.delete', 'key', key, aName);
      await values.deleteValue(app, key);
    },
  };
}
