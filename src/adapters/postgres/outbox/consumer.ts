import type {
  Consumer,
  ConsumerContext,
  IncomingMessage,
  Member,
  SuspectStore,
} from '../../../broker/adapter.js';
import { Claims, type ClaimedRow } from './claims.js';
import type { TableLanes } from './lanes.js';
import { WITHOUT_WAITING_FOR_DISK } from './membership.js';
import type { OwnConnection } from './own-connection.js';
import { keyText } from './tables.js';

function suspectStore(connection: OwnConnection): SuspectStore {
  const table = `${connection.schema}.outbox_suspects`;
  return {
    async raise(id) {
      const [raised] = await connection.query<{ count: number }>(
        `INSERT INTO ${table} AS suspect VALUES ($1, 1)
         ON CONFLICT (id) DO UPDATE SET count = suspect.count + 1 RETURNING count`,
        [id],
      );
      return raised!.count;
    },
    clear: (id) => connection.query(`DELETE FROM ${table} WHERE id = $1`, [id]),
  };
}

/** Joins the relays of an outbox, and hands out its rows as a broker's messages. */
export async function consume(
  connection: OwnConnection,
  lanes: TableLanes,
  { changed }: ConsumerContext,
): Promise<Consumer & { close(): Promise<void> }> {
  const { schema, context } = connection;
  /** The open lanes, each with the function that says it has rows. */
  const readers = new Map<string, () => void>();
  let known = { revision: 0, state: '' };
  let isStopped = false;

  // Notices that come while a look waits for the connection share that look.
  const look = connection.batched<void>(async (query) => {
    const { state, ready } = await lanes.look(query, [...readers.keys()]);
    const text = JSON.stringify(state);
    if (text !== known.state) {
      known = { revision: state.record?.revision ?? 0, state: text };
      changed(state);
    }
    for (const lane of ready) readers.get(lane)?.();
  });
  const lookSoon = (): void => void look().catch(context.lost);
  const claims = await Claims.open(connection, lookSoon);
  const relay = (lanes.relay = claims.membership.id);

  const annotate = connection.batched<[position: string, note: string]>((query, notes) => {
    const latest = new Map(notes);
    return query(
      `UPDATE ${schema}.outbox SET note = ($2::text[])[array_position($1::bigint[], position)]
       WHERE position = ANY ($1) AND (relay = $3 OR relay IS NULL)`,
      [[...latest.keys()], [...latest.values()], relay],
    );
  }, WITHOUT_WAITING_FOR_DISK);

  const messageOf = (
    row: Pick<ClaimedRow, 'position' | 'claims' | 'note' | 'key'>,
    body: Uint8Array,
    behind?: string[],
  ): IncomingMessage => ({
    body,
    key: row.key === null ? undefined : (JSON.parse(row.key) as string),
    behind,
    attempt: row.claims,
    note: row.note ?? undefined,
    ack: () => claims.remove(row),
    release: () => claims.release(row),
    annotate: (note) => annotate([row.position, note]),
  });

  const member: Member = {
    announce: (text) => claims.membership.announce(text).then(() => look()),
    open(lane, ready) {
      readers.set(lane, ready);
      lookSoon();
      return {
        async take(max, except) {
          const rows = await claims.takeFromLane(
            lane,
            max,
            Array.from(except, (line) => ({ key: keyText(line) })),
          );
          return rows.map((row) => messageOf(row, Buffer.from(row.body)));
        },
        close() {
          if (readers.get(lane) === ready) readers.delete(lane);
        },
      };
    },
    async hold(lane, message) {
      const { body, note, line } = message;
      return messageOf(
        { position: await lanes.hold(lane, message), claims: 1, note, key: keyText(line) },
        body,
      );
    },
  };

  return {
    async receive(max) {
      await claims.changed();
      if (isStopped) return [];
      const rows = await claims.take(max);
      // A listener that was known when these rows were added must be known here before they are handed out.
      if (rows[0] && rows[0].revision !== known.revision) await look();
      return rows.map((row) => messageOf(row, Buffer.from(row.body), row.behind?.split(' ') ?? []));
    },
    stop: () => void (isStopped = true),
    member,
    suspects: suspectStore(connection),
    close: () => claims.close(),
  };
}
