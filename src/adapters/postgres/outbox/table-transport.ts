import type {
  Connection,
  Consumer,
  DeadLetterStore,
  StoredLetter,
  SuspectStore,
  Transport,
} from '../../../broker/adapter.js';
import { Claims } from './claims.js';
import { CHANNEL } from './tables.js';
import { OwnConnection, type OutboxConfig } from './own-connection.js';

const DEAD_LETTERS_PER_PAGE = 100;

const textOf = (body: Uint8Array): string => new TextDecoder().decode(body);

export function deadLetterStore(connection: OwnConnection): DeadLetterStore {
  const table = `${connection.schema}.outbox_dead_letters`;
  return {
    add: connection.batched((query, letters: StoredLetter[]) =>
      query(`INSERT INTO ${table} (body, note) SELECT * FROM unnest($1::text[], $2::text[])`, [
        letters.map(({ body }) => textOf(body)),
        letters.map(({ note }) => note),
      ]),
    ),
    async *read() {
      const [newest] = await connection.transaction((query) =>
        query<{ position: string | null }>(`SELECT max(position)::text AS position FROM ${table}`),
      );
      for (let after: string | undefined = '0'; after !== undefined;) {
        const page = await connection.transaction((query) =>
          query<{ position: string; body: string; note: string }>(
            `SELECT position::text, body, note FROM ${table} letter WHERE position > $1 AND position <= $2
             ORDER BY letter.position LIMIT ${DEAD_LETTERS_PER_PAGE}`,
            [after, newest?.position],
          ),
        );
        for (const { position, body, note } of page) {
          const remove = (): Promise<unknown> =>
            connection.transaction((query) => query(`DELETE FROM ${table} WHERE position = $1`, [position]));
          yield { body: Buffer.from(body), note, remove };
        }
        after = page.at(-1)?.position;
      }
    },
  };
}

function suspectStore(connection: OwnConnection): SuspectStore {
  const table = `${connection.schema}.outbox_suspects`;
  return {
    async raise(id) {
      const [raised] = await connection.transaction((query) =>
        query<{ count: number }>(
          `INSERT INTO ${table} AS suspect VALUES ($1, 1)
           ON CONFLICT (id) DO UPDATE SET count = suspect.count + 1 RETURNING count`,
          [id],
        ),
      );
      return raised!.count;
    },
    clear: (id) => connection.transaction((query) => query(`DELETE FROM ${table} WHERE id = $1`, [id])),
  };
}

function consumerOf(claims: Claims, suspects: SuspectStore): Consumer {
  let stopped = false;
  return {
    async receive(max) {
      await claims.changed();
      if (stopped) return [];
      return (await claims.take(max)).map((row) => ({
        body: Buffer.from(row.body),
        attempt: row.claims,
        note: row.note ?? undefined,
        ack: () => claims.remove(row),
        release: () => claims.release(row),
      }));
    },
    stop: () => void (stopped = true),
    suspects,
  };
}

function connectionOver(connection: OwnConnection): Connection {
  const deadLetters = deadLetterStore(connection);
  let claims: Claims | undefined;
  // These rows have left their key's order, so they have no key.
  const insert = connection.batched((query, rows: { body: string; note?: string; delayMs: number }[]) =>
    query(
      `INSERT INTO ${connection.schema}.outbox (state, due_at, body, note)
       SELECT CASE delay WHEN 0 THEN 'ready' ELSE 'retrying' END, clock_timestamp() + delay * interval '1 ms',
         body, note
       FROM unnest($1::float8[], $2::text[], $3::text[]) AS given (delay, body, note)
       RETURNING pg_notify('${CHANNEL}', $4)`,
      [
        rows.map(({ delayMs }) => delayMs),
        rows.map(({ body }) => body),
        rows.map(({ note }) => note),
        connection.config.schemaName,
      ],
    ),
  );
  return {
    send: ({ body }) => insert({ body, delayMs: 0 }),
    postpone: (_group, { body, note }, delayMs) => insert({ body: textOf(body), note, delayMs }),
    async consume() {
      claims = await Claims.open(connection);
      return consumerOf(claims, suspectStore(connection));
    },
    deadLetters: () => deadLetters,
    close: async () => claims?.close(),
  };
}

/** The outbox as a broker with one group, so that it has a broker's retries and dead letters. */
export const tableTransport = (config: OutboxConfig): Transport => ({
  name: 'The outbox',
  connect: async (context) => connectionOver(await OwnConnection.open(config, context)),
});
