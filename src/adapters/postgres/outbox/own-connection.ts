import { noop } from 'rxjs';
import type { ConnectionContext } from '../../../broker/adapter.js';
import { CHANNEL, outboxTables } from './tables.js';
import { shareOf } from '../pool-share.js';
import { connect, CONNECT_TIMEOUT_MS, type Pool, type PoolClient } from '../pool.js';
import { CHECKING_THE_CLIENT } from '../transaction.js';
import { explained, quote } from '../schema.js';

export interface OutboxConfig {
  readonly pool: Pool;
  readonly schemaName: string;
  readonly pollMs?: number | undefined;
  readonly claimIdleMs: number;
  /** The ids under which this process has relayed on connections that have since ended. */
  readonly abandoned: Set<string>;
}

export type Query = <Row = never>(text: string, values?: unknown[]) => Promise<Row[]>;

/**
 * A connection that is taken from the pool for good, and closed when `signal` aborts. It runs one
 * transaction at a time, and sets nothing beyond a transaction, so it also works through a pooler.
 */
export class OwnConnection {
  /** Quoted. */
  readonly schema: string;
  readonly config: OutboxConfig;
  readonly context: Pick<ConnectionContext, 'signal' | 'lost'>;
  readonly #client: PoolClient;
  #queue: Promise<unknown> = Promise.resolve();

  static async open(config: OutboxConfig, context: OwnConnection['context']): Promise<OwnConnection> {
    context.signal.throwIfAborted();
    shareOf(config.pool).setAside(context.signal);
    const client = await connect(config.pool, Math.min(CONNECT_TIMEOUT_MS, config.claimIdleMs));
    if (context.signal.aborted) client.release();
    context.signal.throwIfAborted();
    client.on('error', context.lost);
    context.signal.addEventListener('abort', () => client.release(true));
    return new OwnConnection(config, context, client);
  }

  private constructor(config: OutboxConfig, context: OwnConnection['context'], client: PoolClient) {
    this.schema = quote(config.schemaName);
    this.config = config;
    this.context = context;
    this.#client = client;
  }

  /** The server's process that belongs to this connection. Behind a pooler, which makes up an id, there is none. */
  async ownPid(): Promise<number | null> {
    const [row] = await this.transaction((query) => query<{ pid: number }>('SELECT pg_backend_pid() AS pid'));
    return Number(row!.pid) === this.#client.processID ? this.#client.processID : null;
  }

  async listen(onNotice: () => void): Promise<void> {
    this.#client.on('notification', ({ payload }) => payload === this.config.schemaName && onNotice());
    await this.transaction((query) => query(`LISTEN ${CHANNEL}`));
  }

  /**
   * Runs `work` after the transactions that were asked for before it. One that takes `claimIdleMs` ends the
   * connection, whose claims have run out by then.
   * @param opening Statements without parameters, which share the round trip of BEGIN.
   */
  transaction<T>(work: (query: Query) => Promise<T>, opening = ''): Promise<T> {
    const { claimIdleMs } = this.config;
    const { signal, lost } = this.context;
    const query = (async (text, values) => (await this.#client.query(text, values)).rows) as Query;
    const run = async (): Promise<T> => {
      signal.throwIfAborted();
      const timer = setTimeout(() => lost(new Error(`no answer in ${claimIdleMs} ms`)), claimIdleMs);
      try {
        // The table goes from empty to huge faster than its statistics do, so plans are held to its indexes.
        // The server ends a relay that freezes while it holds the others up.
        await query(`
          BEGIN ISOLATION LEVEL READ COMMITTED;
          SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
            set_config('jit', 'off', true), ${CHECKING_THE_CLIENT},
            set_config('idle_in_transaction_session_timeout', '${Math.ceil(claimIdleMs / 2)}', true);
          ${opening}`);
        const result = await work(query);
        await query('COMMIT');
        return result;
      } catch (error) {
        await query('ROLLBACK').catch(() => lost(error));
        throw explained(outboxTables, error);
      } finally {
        clearTimeout(timer);
      }
    };
    const result = this.#queue.then(run);
    this.#queue = result.catch(noop);
    return result;
  }

  /** Gathers items until the connection is free, and writes them in one transaction. */
  batched<Item>(
    write: (query: Query, items: Item[]) => Promise<unknown>,
    opening = '',
  ): (item: Item) => Promise<void> {
    let batch: { items: Item[]; written: Promise<void> } | undefined;
    return (item) => {
      if (!batch) {
        const items: Item[] = [];
        const seal = (): void => {
          if (batch?.items === items) batch = undefined;
        };
        const written = this.transaction(async (query) => {
          seal();
          await write(query, items);
        }, opening);
        written.catch(seal);
        batch = { items, written };
      }
      batch.items.push(item);
      return batch.written;
    };
  }
}
