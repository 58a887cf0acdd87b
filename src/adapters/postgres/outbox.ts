import { randomUUID } from 'node:crypto';
import type { Bus } from '../../bus/bus.js';
import type { AnyEvents, Topic } from '../../bus/events.js';
import { encode } from '../../broker/wire/codec.js';
import { deadLettersOf, type DeadLetters } from '../../broker/admin/dead-letters.js';
import { settingsFrom } from '../../broker/options.js';
import type { Depth } from '../../broker/adapter.js';
import {
  aBoolean,
  aName,
  anObject,
  check,
  checkOptions,
  wholeNumber,
  withMethod,
  type Rules,
} from '../../support/check.js';
import { CHANNEL, outboxTables } from './outbox-tables.js';
import { checkPool, type Pool, type Queryable } from './pool.js';
import { GROUP, RELAY_DEFAULTS, startRelay, type Relay, type RelayOptions } from './relay.js';
import { aSchemaName, DEFAULT_SCHEMA, explained, migrate, quote } from './schema.js';
import { tableTransport } from './table-transport.js';

export interface OutboxOptions {
  /** The schema of the tables. Each outbox in a database needs its own. The default is `headgate`. */
  schema?: string;
  /** The CloudEvents `source` of the events that are added. The default is `headgate`. */
  source?: string;
  /** The largest event, as encoded. The default is 1,000,000. */
  maxEventBytes?: number;
  /**
   * Whether a commit wakes the relays. PostgreSQL makes commits that notify take turns, so a busy database
   * may do better with `false` and a short `pollMs`. The default is true.
   */
  notify?: boolean;
}

export interface AddOptions {
  /** The partition key. Events of one key are sent in the order of their commits. */
  key?: string;
  /** Holds the event until then, by the database's clock. A number is milliseconds since 1970. */
  deliverAt?: Date | number;
  /** The default is a random UUID. */
  id?: string;
  /** CloudEvents extensions, such as `traceparent`. */
  extensions?: Record<string, string>;
}

export interface OutboxDepth extends Depth {
  readonly waiting: number;
  readonly unacknowledged: number;
  readonly retrying: number;
  readonly deadLetters: number;
  /** Events whose `deliverAt` has not come. They are not `waiting`. */
  readonly scheduled: number;
}

/** Events that are published if, and only if, their transaction commits. Every member may be destructured. */
export interface Outbox<Events = AnyEvents> {
  /** Makes or upgrades the tables. Any number of processes may call it at once. */
  readonly migrate: () => Promise<void>;
  /** Writes an event in the transaction that `client` is in, and resolves to its id. */
  readonly add: <Name extends Topic<Events>>(
    client: Queryable,
    topic: Name,
    data: Events[Name],
    options?: AddOptions,
  ) => Promise<string>;
  /**
   * Hands committed events to the bus's transport or, if it has none, to its listeners, until `stop` or the
   * bus's shutdown. Trouble is reported to the bus's `onWarning`, and outlasted.
   */
  readonly relay: <BusEvents>(bus: Bus<BusEvents>, options?: RelayOptions) => Relay;
  /** Counts the rows, which takes time in proportion to their number. */
  readonly depth: () => Promise<OutboxDepth>;
  /** Events that could not be sent or, on a bus with no transport, handled. */
  readonly deadLetters: DeadLetters;
}

const YEAR_10000 = 253_402_300_800_000;

const addRules: Rules<AddOptions> = {
  key: ['a string', (value) => typeof value === 'string'],
  deliverAt: [
    'a Date or milliseconds, from 1970 to the year 9999',
    (value) => (value instanceof Date || typeof value === 'number') && +value >= 0 && +value < YEAR_10000,
  ],
  id: aName,
  extensions: anObject,
};

/**
 * Makes a transactional outbox in PostgreSQL.
 *
 * @example
 * await client.query('BEGIN');
 * await client.query('INSERT INTO orders VALUES ($1)', [order.id]);
 * await outbox.add(client, 'order.placed', order, { key: order.customer });
 * await client.query('COMMIT');
 */
export function createOutbox<Events extends object = AnyEvents>(
  pool: Pool,
  options: OutboxOptions = {},
): Outbox<Events> {
  const call = 'createOutbox';
  checkPool(call, pool);
  checkOptions(call, options, {
    schema: aSchemaName,
    source: aName,
    maxEventBytes: wholeNumber(1),
    notify: aBoolean,
  });
  const { schema: schemaName = DEFAULT_SCHEMA, notify = true, ...rest } = options;
  const settings = settingsFrom(call, { ...rest, group: GROUP }, {});
  const config = { pool, schemaName, ...RELAY_DEFAULTS };
  const schema = quote(schemaName);
  const insert = `
    INSERT INTO ${schema}.outbox (body, key, state, due_at)
    VALUES ($1, $2, $3, greatest($4::timestamptz, clock_timestamp()))
    ${notify ? `RETURNING pg_notify('${CHANNEL}', $5)` : ''}`;

  return {
    migrate: () => migrate(pool, schemaName, outboxTables),

    async add(client, topic, data, addOptions = {}) {
      check('outbox.add', 'client', client, withMethod('an object with the query method of pg', 'query'));
      check('outbox.add', 'topic', topic, aName);
      checkOptions('outbox.add', addOptions, addRules);
      const { key, deliverAt, id = randomUUID(), extensions } = addOptions;
      const body = encode({ topic, data, id, time: Date.now(), extensions }, key, settings);
      // The column only tells keys apart. As JSON it can hold any string, which `text` cannot.
      const keyText = key === undefined ? null : JSON.stringify(key);
      const dueAt = deliverAt === undefined ? null : new Date(deliverAt).toISOString();
      const row = [body, keyText, dueAt ? 'scheduled' : 'ready', dueAt];
      try {
        await client.query(insert, notify ? [...row, schemaName] : row);
      } catch (error) {
        throw explained(outboxTables, error);
      }
      return id;
    },

    relay: (bus, relayOptions = {}) => startRelay(bus as unknown as Bus, config, relayOptions),

    async depth() {
      const { rows } = await pool
        .query(
          `SELECT json_strip_nulls(json_build_object(
             'waiting', count(*) FILTER (WHERE state <> 'claimed' AND due_at <= now() OR state = 'ready'),
             'unacknowledged', count(*) FILTER (WHERE state = 'claimed'),
             'retrying', count(*) FILTER (WHERE state = 'retrying' AND due_at > now()),
             'scheduled', count(*) FILTER (WHERE state = 'scheduled' AND due_at > now()),
             'deadLetters', (SELECT count(*) FROM ${schema}.outbox_dead_letters),
             'oldestAgeMs', round(extract(epoch FROM now() - min(due_at) FILTER (WHERE due_at <= now())) * 1000)
           ))::text AS depth FROM ${schema}.outbox`,
        )
        .catch((error: unknown) => Promise.reject(explained(outboxTables, error)));
      return JSON.parse((rows[0] as { depth: string }).depth) as OutboxDepth;
    },

    deadLetters: deadLettersOf(tableTransport(config), settings),
  };
}
