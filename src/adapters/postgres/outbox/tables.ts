import { createHash } from 'node:crypto';
import type { Tables } from '../schema.js';

/** Relays listen here. The payload is the name of the schema. */
export const CHANNEL = 'headgate_outbox';
/** The same, for a change to a lane, to the known listeners or to the relays that have them. */
export const GROUP_CHANNEL = 'headgate_outbox_group';

/** The `lane` of a row that is for every listener, as each is at first. */
export const NO_LANE = '';

/** The `key` column only tells keys apart. As JSON it can hold any string, which `text` cannot. */
export const keyText = (key: string | undefined): string | null =>
  key === undefined ? null : JSON.stringify(key);

const literal = (text: string): string => `E'${text.replaceAll(/['\\]/g, '$&$&')}'`;

/**
 * A row of `outbox` is one event, as CloudEvents JSON. Its `state` is one of:
 *
 * - `ready`: any relay may claim it;
 * - `claimed`: `relay` has it, until that deletes it, gives it back or is found dead;
 * - `scheduled` or `retrying`: it becomes ready at `due_at`.
 *
 * A row with a `lane` is a copy for one listener, and is only ever ready or claimed. Rows are ordered within
 * a `line`, which is a hash of the key, or 0 for none. Two keys that share a hash merely wait for each other.
 *
 * Relays keep no cursor, so a row whose transaction commits late is found like any other.
 */
export const outboxTables: Tables = {
  name: 'outbox',
  steps: [
    (schema) => `
      CREATE TABLE ${schema}.outbox (
        position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        state text NOT NULL DEFAULT 'ready',
        due_at timestamptz NOT NULL DEFAULT clock_timestamp(),
        relay uuid,
        claims integer NOT NULL DEFAULT 0,
        failed_sends integer NOT NULL DEFAULT 0,
        key text,
        body text NOT NULL,
        note text
      ) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
      CREATE INDEX outbox_ready ON ${schema}.outbox (position) WHERE state = 'ready';
      CREATE INDEX outbox_claimed ON ${schema}.outbox (relay) WHERE state = 'claimed';
      CREATE INDEX outbox_due ON ${schema}.outbox (due_at) WHERE state IN ('scheduled', 'retrying');

      CREATE TABLE ${schema}.outbox_relays (
        id uuid PRIMARY KEY,
        pid integer NOT NULL,
        expires_at timestamptz NOT NULL
      );
      CREATE TABLE ${schema}.outbox_suspects (id text PRIMARY KEY, count integer NOT NULL);
      CREATE TABLE ${schema}.outbox_dead_letters (
        position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        body text NOT NULL,
        note text NOT NULL
      );

      -- A row with a key takes its position at commit, since transactions can commit in another order than
      -- they inserted. Finding it by ctid takes no predicate lock, which serializable transactions would
      -- conflict on.
      CREATE FUNCTION ${schema}.outbox_committing() RETURNS trigger LANGUAGE plpgsql
      SECURITY DEFINER SET search_path = ${schema}, pg_temp SET enable_seqscan = off AS $$
      BEGIN
        UPDATE outbox SET position = DEFAULT WHERE ctid = NEW.ctid;
        RETURN NULL;
      END $$;
      CREATE CONSTRAINT TRIGGER committing AFTER INSERT ON ${schema}.outbox
      DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.key IS NOT NULL)
      EXECUTE FUNCTION ${schema}.outbox_committing();
      REVOKE ALL ON FUNCTION ${schema}.outbox_committing() FROM PUBLIC;`,

    (schema) => `
      -- Only a row that no relay has ever claimed has an identity, by which it can be cancelled or replaced.
      -- \`replaces\` is true or null, and nulls never conflict, so a plain add may repeat an identity.
      ALTER TABLE ${schema}.outbox ADD identity bytea, ADD replaces boolean,
        ADD lane text COLLATE "C" NOT NULL DEFAULT '',
        ADD line bigint GENERATED ALWAYS AS (coalesce(hashtextextended(key, 0), 0)) STORED;
      DROP INDEX ${schema}.outbox_ready;
      UPDATE ${schema}.outbox
      SET identity = sha256(convert_to(split_part(split_part(body, ',"type":', 1), '"1.0",', 2), 'UTF8'))
      WHERE state IN ('ready', 'scheduled') AND claims = 0 AND failed_sends = 0 AND note IS NULL;
      CREATE UNIQUE INDEX outbox_identity ON ${schema}.outbox (identity, replaces) WHERE identity IS NOT NULL;
      CREATE INDEX outbox_ready ON ${schema}.outbox (lane, position) WHERE state = 'ready';
      CREATE INDEX outbox_line ON ${schema}.outbox (lane, line, position) WHERE state = 'ready' OR lane <> '';

      DROP TRIGGER committing ON ${schema}.outbox;
      CREATE CONSTRAINT TRIGGER committing AFTER INSERT OR UPDATE OF replaces ON ${schema}.outbox
      DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.key IS NOT NULL AND NEW.lane = '')
      EXECUTE FUNCTION ${schema}.outbox_committing();

      -- Behind a pooler, a relay has no server process of its own.
      ALTER TABLE ${schema}.outbox_relays ALTER pid DROP NOT NULL, ADD announcement text;

      -- Its one row is the record of the known listeners.
      CREATE TABLE ${schema}.outbox_group (revision integer PRIMARY KEY, record text NOT NULL, ordered text[] NOT NULL);
      INSERT INTO ${schema}.outbox_group VALUES (0, '', '{}');

      -- The roles that could relay before get the same rights on the new table.
      SELECT set_config('headgate.schema', ${literal(schema)}, true);
      DO $$
      DECLARE
        schema text := current_setting('headgate.schema');
        given record;
      BEGIN
        FOR given IN
          SELECT privilege_type, grantee FROM pg_class, aclexplode(relacl) WHERE oid = (schema || '.outbox_relays')::regclass
        LOOP
          EXECUTE format('GRANT %s ON %s.outbox_group TO %s', given.privilege_type, schema,
            CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END);
        END LOOP;
      END $$;`,
  ],
};

/** The digest of these two members, as the event's JSON has them. An index entry has a size limit, and an id has none. */
export const identityOf = (id: string, source: string): string =>
  createHash('sha256').update(JSON.stringify({ id, source }).slice(1, -1)).digest('hex');

const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** Every body that the table is given came from its own `text` column. */
export const textOf = (body: Uint8Array): string => decoder.decode(body);
