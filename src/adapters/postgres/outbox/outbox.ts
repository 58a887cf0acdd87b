import { randomUUID } from 'node:crypto';
import type { Bus } from '../../../bus/bus.js';
import type { AnyEvents, BusEvent, Topic } from '../../../bus/events.js';
import { asUriReference } from '../../../broker/wire/attributes.js';
import { encode } from '../../../broker/wire/codec.js';
import { deadLettersOf, type DeadLetters } from '../../../broker/admin/dead-letters.js';
import { settingsFrom } from '../../../broker/options.js';
import type { GroupDepth, ListenerDepth } from '../../../broker/admin/depth.js';
import { groupCommands, type GroupCommands } from '../../../broker/admin/group-commands.js';
import {
  aBoolean,
  aName,
  anObject,
  check,
  checkOptions,
  isObject,
  wholeNumber,
  withMethod,
  type Rules,
} from '../../../support/check.js';
import { noteOrigin } from './origin.js';
import { CHANNEL, identityOf, keyText, outboxTables } from './tables.js';
import { checkPool, type Pool, type Queryable } from '../pool.js';
import { CLAIM_IDLE_MS, startRelay, type Relay, type RelayOptions } from './relay.js';
import { aSchemaName, DEFAULT_SCHEMA, explained, migrate, quote } from '../schema.js';
import { VERSION } from '../version.js';
import { GROUP, tableTransport } from './table-transport.js';

export interface OutboxOptions {
  /** The schema of the tables. Each outbox in a database needs its own. The default is `headgate`. */
  schema?: string | undefined;
  /** The CloudEvents `source` of the events that are added. The default is `headgate`. */
  source?: string | undefined;
  /** The largest event, as encoded. The default is 1,000,000. */
  maxEventBytes?: number | undefined;
  /**
   * Whether a commit wakes the relays. PostgreSQL makes commits that notify take turns, so a busy database
   * may do better with `false` and a short `pollMs`. The default is true.
   */
  notify?: boolean | undefined;
}

export interface AddOptions {
  /** The partition key. Events of one key are sent in the order of their commits. */
  key?: string | undefined;
  /** Holds the event until then, by the database's clock. A number is milliseconds since 1970. */
  deliverAt?: Date | number | undefined;
  /** The default is a random UUID. */
  id?: string | undefined;
  /** CloudEvents extensions, such as `traceparent`. */
  extensions?: Record<string, string> | undefined;
  /** Takes the place of a waiting event with the same source and `id`. One that a relay has claimed is left alone. */
  replace?: boolean | undefined;
}

export interface OutboxDepth extends GroupDepth {
  readonly waiting: number;
  readonly unacknowledged: number;
  readonly retrying: number;
  readonly deadLetters: number;
  /** Events whose `deliverAt` has not come. They are not `waiting`. */
  readonly scheduled: number;
  /** The listeners that relays have fed. It is empty if they publish to a transport. */
  readonly listeners: readonly ListenerDepth[];
}

/** Events that are published if, and only if, their transaction commits. Every member may be destructured. */
export interface Outbox<Events = AnyEvents> extends Pick<GroupCommands, 'forgetListener' | 'unblock'> {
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
   * Removes the waiting event with this id and the outbox's source, in the transaction that `client` is in.
   * Resolves to false if there is none, or if a relay has claimed it.
   */
  readonly cancel: (client: Queryable, id: string) => Promise<boolean>;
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
  replace: aBoolean,
};

const aClient = withMethod('an object with the query method of pg', 'query');

async function run(client: Queryable, text: string, values: unknown[]): Promise<unknown> {
  try {
    return await client.query(text, values);
  } catch (error) {
    throw explained(outboxTables, error);
  }
}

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
  const config = {
    pool,
    schemaName,
    isRelay: false,
    claimIdleMs: CLAIM_IDLE_MS,
    abandoned: new Set<string>(),
  };
  const table = tableTransport(config);
  const { depth, forgetListener, unblock } = groupCommands(table, settings);
  const schema = quote(schemaName);
  const source = asUriReference(settings.source);
  const into = `
    INSERT INTO ${schema}.outbox (body, key, state, due_at, identity, replaces)
    VALUES ($1, $2, $3, greatest($4::timestamptz, clock_timestamp()), decode($5, 'hex'), $6)`;
  const notice = notify ? `RETURNING pg_notify('${CHANNEL}', $7)` : '';
  const insert = `${into} ${notice}`;
  // The unique index makes two transactions that replace the same event take turns, even if it has no row yet.
  const upsert = `
    WITH plain AS (DELETE FROM ${schema}.outbox WHERE identity = decode($5, 'hex') AND replaces IS NULL)
    ${into}
    ON CONFLICT (identity, replaces) WHERE identity IS NOT NULL DO UPDATE SET position = DEFAULT, replaces = true,
      body = excluded.body, key = excluded.key, state = excluded.state, due_at = excluded.due_at
    ${notice}`;
  const remove = `DELETE FROM ${schema}.outbox WHERE identity = decode($1, 'hex') RETURNING true AS cancelled`;

  return {
    migrate: () => migrate(pool, schemaName, outboxTables),

    async add(client, topic, data, addOptions = {}) {
      check('outbox.add', 'client', client, aClient);
      check('outbox.add', 'topic', topic, aName);
      checkOptions('outbox.add', addOptions, addRules);
      const { key, deliverAt, id = randomUUID(), extensions, replace } = addOptions;
      if (replace && addOptions.id === undefined) throw new TypeError('outbox.add: replace needs an id');
      const event: BusEvent = { topic, data, id, time: Date.now(), key, extensions };
      if (replace) event.extensions = { ...extensions, [VERSION]: randomUUID() };
      noteOrigin(event);
      const body = encode(event, settings);
      const dueAt = deliverAt === undefined ? null : new Date(deliverAt).toISOString();
      const row = [
        body,
        keyText(key),
        dueAt ? 'scheduled' : 'ready',
        dueAt,
        identityOf(id, source),
        replace || null,
      ];
      await run(client, replace ? upsert : insert, notify ? [...row, schemaName] : row);
      return id;
    },

    async cancel(client, id) {
      check('outbox.cancel', 'client', client, aClient);
      check('outbox.cancel', 'id', id, aName);
      const result = await run(client, remove, [identityOf(id, source)]);
      if (isObject(result) && Array.isArray(result.rows)) return result.rows.length > 0;
      throw new TypeError(
        "outbox.cancel: the client's query must resolve to an object with rows, as pg's does",
      );
    },

    relay: (bus, relayOptions = {}) => startRelay(bus as unknown as Bus, config, relayOptions),

    depth: depth as Outbox['depth'],
    forgetListener,
    unblock,
    deadLetters: deadLettersOf(table, settings),
  };
}
