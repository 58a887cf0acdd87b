import { noop } from 'rxjs';
import type { ConnectionContext } from '../../../broker/adapter.js';
import { outboxTables } from './tables.js';
import { shareOf } from '../pool-share.js';
import { connect, CONNECT_TIMEOUT_MS, type Pool, type PoolClient } from '../pool.js';
import { CHECKING_THE_CLIENT } from '../transaction.js';
import { explained, quote } from '../schema.js';

export interface OutboxConfig {
  readonly pool: Pool;
  readonly schemaName: string;
  /** A relay's connection never goes back to the pool, since the others know the relay by its server process. */
  readonly isRelay: boolean;
  readonly pollMs?: number | undefined;
  readonly claimIdleMs: number;
  /** The ids under which this process has relayed on connections that have since ended. */
  readonly abandoned: Set<string>;
}

export type Query = <Row = never>(text: string, values?: unknown[]) => Promise<Row[]>;

/**
 * A connection that is taken from the pool until `signal` aborts. It runs one transaction at a time, and
 * sets nothing beyond a transaction, so it also works through a pooler.
 */
export class OwnConnection {
  /** Quoted. */
  readonly schema: string;
  readonly config: OutboxConfig;
  readonly context: Pick<ConnectionContext, 'signal' | 'lost'>;
  readonly #client: PoolClient;
  #queue: Promise<unknown> = Promise.resolve();
  #unfinished = 0;

  static async open(config: OutboxConfig, context: OwnConnection['context']): Promise<OwnConnection> {
    context.signal.throwIfAborted();
    if (config.isRelay) shareOf(config.pool).setAside(context.signal);
    const client = await connect(config.pool, Math.min(CONNECT_TIMEOUT_MS, config.claimIdleMs));
    if (context.signal.aborted) client.release();
    context.signal.throwIfAborted();
    return new OwnConnection(config, context, client);
  }

  private constructor(config: OutboxConfig, context: OwnConnection['context'], client: PoolClient) {
    this.schema = quote(config.schemaName);
    this.config = config;
    this.context = context;
    this.#client = client;
    client.on('error', context.lost);
    context.signal.addEventListener('abort', () => {
      const isReusable = !config.isRelay && this.#unfinished === 0;
      client.release(!isReusable);
      if (isReusable) client.off('error', context.lost);
    });
  }

  /** The server's process that belongs to this connection. Behind a pooler, which makes up an id, there is none. */
  async ownPid(): Promise<number | null> {
    const [row] = await this.query<{ pid: number }>('SELECT pg_backend_pid() AS pid');
    return Number(row!.pid) === this.#client.processID ? this.#client.processID : null;
  }

  /** Calls a channel's function at each of this outbox's notices. */
  async listen(channels: Record<string, () => void>): Promise<void> {
    this.#client.on(
      'notification',
      ({ channel, payload }) => payload === this.config.schemaName && channels[channel]?.(),
    );
    await this.query(
      Object.keys(channels)
        .map((channel) => `LISTEN ${channel};`)
        .join(''),
    );
  }

  /** One statement, in a transaction of its own. */
  query<Row = never>(text: string, values?: unknown[]): Promise<Row[]> {
    return this.transaction((query) => query<Row>(text, values));
  }

  /**
   * Runs `work` after the transactions that were asked for before it. One that takes `claimIdleMs` ends the
   * connection, whose claims have run out by then.
   * @param opening Statements without parameters, which share the round trip of BEGIN.
   */
  transaction<T>(work: (query: Query) => Promise<T>, opening = ''): Promise<T> {
    const { claimIdleMs } = this.config;
    const { signal, lost } = this.context;
    const query = (async (text, values) => {
      signal.throwIfAborted();
      return (await this.#client.query(text, values)).rows;
    }) as Query;
    const run = async (): Promise<T> => {
      const timer = setTimeout(() => lost(new Error(`no answer in ${claimIdleMs} ms`)), claimIdleMs);
      try {
        // The table goes from empty to huge faster than its statistics do, so plans are held to its indexes.
        // The server ends a relay that freezes while it holds the others up.
        await query(`
          BEGIN ISOLATION LEVEL READ COMMITTED;
          SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
            set_config('enable_sort', 'off', true), set_config('jit', 'off', true), ${CHECKING_THE_CLIENT},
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
    this.#unfinished++;
    const result = this.#queue.then(run).finally(() => this.#unfinished--);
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
