import type {
  Connection,
  DeadLetterStore,
  Depth,
  OutgoingMessage,
  StoredLetter,
  Transport,
} from '../../../broker/adapter.js';
import { consume } from './consumer.js';
import { TableLanes } from './lanes.js';
import { OwnConnection, type OutboxConfig } from './own-connection.js';
import { CHANNEL, keyText, textOf } from './tables.js';

/** The outbox has one group, so any name will do. */
export const GROUP = 'outbox';

const DEAD_LETTERS_PER_PAGE = 100;

function deadLetterStore(connection: OwnConnection): DeadLetterStore {
  const table = `${connection.schema}.outbox_dead_letters`;
  return {
    add: connection.batched((query, letters: StoredLetter[]) =>
      query(`INSERT INTO ${table} (body, note) SELECT * FROM unnest($1::text[], $2::text[])`, [
        letters.map(({ body }) => textOf(body)),
        letters.map(({ note }) => note),
      ]),
    ),
    async *read() {
      const [newest] = await connection.query<{ position: string | null }>(
        `SELECT max(position)::text AS position FROM ${table}`,
      );
      for (let after: string | undefined = '0'; after !== undefined;) {
        const page: { position: string; body: string; note: string }[] = await connection.query(
          `SELECT position::text, body, note FROM ${table} letter WHERE position > $1 AND position <= $2
           ORDER BY letter.position LIMIT ${DEAD_LETTERS_PER_PAGE}`,
          [after, newest?.position],
        );
        for (const { position, body, note } of page) {
          const remove = (): Promise<unknown> =>
            connection.query(`DELETE FROM ${table} WHERE position = $1`, [position]);
          yield { body: Buffer.from(body), note, remove };
        }
        after = page.at(-1)?.position;
      }
    },
  };
}

/** The figures of the rows that are in no lane. */
async function depthOf(connection: OwnConnection): Promise<Depth & { scheduled: number }> {
  const { schema } = connection;
  const [row] = await connection.query<{ depth: string }>(
    `SELECT json_strip_nulls(json_build_object(
       'waiting', count(*) FILTER (WHERE state <> 'claimed' AND due_at <= now() OR state = 'ready'),
       'unacknowledged', count(*) FILTER (WHERE state = 'claimed'),
       'retrying', count(*) FILTER (WHERE state = 'retrying' AND due_at > now()),
       'scheduled', count(*) FILTER (WHERE state = 'scheduled' AND due_at > now()),
       'deadLetters', (SELECT count(*) FROM ${schema}.outbox_dead_letters),
       'oldestAgeMs', round(extract(epoch FROM now() - min(due_at) FILTER (WHERE due_at <= now())) * 1000)
     ))::text AS depth FROM ${schema}.outbox WHERE lane = ''`,
  );
  return JSON.parse(row!.depth) as Depth & { scheduled: number };
}

export function connectionOver(connection: OwnConnection): Connection {
  const deadLetters = deadLetterStore(connection);
  const lanes = new TableLanes(connection);
  let consumer: { close(): Promise<void> } | undefined;
  return {
    send: connection.batched((query, messages: OutgoingMessage[]) =>
      query(
        `INSERT INTO ${connection.schema}.outbox (body, key) SELECT * FROM unnest($1::text[], $2::text[])
         RETURNING pg_notify('${CHANNEL}', $3)`,
        [
          messages.map(({ body }) => body),
          messages.map(({ key }) => keyText(key)),
          connection.config.schemaName,
        ],
      ),
    ),
    consume: async (_group, _prefetch, context) => (consumer = await consume(connection, lanes, context)),
    deadLetters: () => deadLetters,
    lanes: () => lanes,
    depth: () => depthOf(connection),
    close: async () => consumer?.close(),
  };
}

/** The outbox as a broker with one group, so that it has a broker's lanes, retries and dead letters. */
export const tableTransport = (config: OutboxConfig): Transport => ({
  name: 'The outbox',
  connect: async (context) => connectionOver(await OwnConnection.open(config, context)),
});
