import { randomUUID } from 'node:crypto';
import { createBus, type BusOptions, type BusWarning } from 'headgate';
import { createInbox, createOutbox, type OutboxOptions, type RelayOptions } from 'headgate/postgres';
import pg from 'pg';
import { afterAll, beforeAll, onTestFinished, vi } from 'vitest';
import { postgresIsInstalled, startPostgres } from './server.js';

export const until = (test: () => unknown) => vi.waitUntil(test, { timeout: 50_000, interval: 20 });

/** Whether tests that need this program can run. If they cannot, it says so. */
export function available(installed: boolean, program: string) {
  if (installed) return true;
  if (process.env.HEADGATE_REQUIRE_ALL) throw new Error(`Install ${program}`);
  process.stderr.write(`\nSKIPPED: the outbox and inbox tests that need ${program}. Install it.\n`);
  return false;
}

export const withPostgres = available(postgresIsInstalled(), 'postgresql');

/** Starts a server for the tests of one file. */
export function useServer(options?: Parameters<typeof startPostgres>[0]) {
  const server = {} as Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void Object.assign(server, await startPostgres(options)));
  afterAll(() => server.stop?.());
  return server;
}

export function poolOn(url: string, options: pg.PoolConfig = {}) {
  const pool = new pg.Pool({ connectionString: url, ...options }).on('error', () => {});
  // It resolves only when every connection has been given back.
  onTestFinished(() => pool.end());
  return pool;
}

/** An outbox and an inbox in a schema of their own, whose name needs quoting. */
export async function tablesOn(url: string, options: OutboxOptions = {}) {
  const pool = poolOn(url, { max: 20 });
  const schema = `O'r"d $$ ${randomUUID()}`;
  const quoted = pg.escapeIdentifier(schema);
  const outbox = createOutbox<Record<string, any>>(pool, { schema, ...options });
  const inbox = createInbox(pool, { schema });
  await Promise.all([outbox.migrate(), inbox.migrate()]);

  async function begin(mode = '') {
    const client = await pool.connect();
    await client.query(`BEGIN ${mode}`);
    const end = (command: string) => client.query(command).finally(() => client.release());
    return { client, commit: () => end('COMMIT'), rollback: () => end('ROLLBACK') };
  }

  return {
    pool,
    schema,
    quoted,
    outbox,
    inbox,
    begin,
    /** Commits the numbers from 0 up as events, in one transaction. */
    addNumbers: async (count: number, keyOf: (n: number) => string | undefined = () => undefined) => {
      const { client, commit } = await begin();
      for (let n = 0; n < count; n++) await outbox.add(client, 'n', n, { key: keyOf(n) });
      await commit();
    },
    /** A bus with a relay, both of which last as long as the test. */
    relayTo: (busOptions: BusOptions = {}, relayOptions: RelayOptions = {}, from = outbox) => {
      const { bus, warnings } = busWith(busOptions);
      const relay = from.relay(bus, relayOptions);
      onTestFinished(async () => {
        await bus.shutdown({ timeoutMs: 0 });
        await relay.stop();
      });
      return { bus, relay, warnings };
    },
    emptied: () =>
      until(async () => {
        const { waiting, unacknowledged, retrying } = await outbox.depth();
        return waiting + unacknowledged + retrying === 0;
      }),
  };
}

export function busWith(options: BusOptions = {}) {
  const warnings: BusWarning[] = [];
  const onWarning = (warning: BusWarning) => void warnings.push(warning);
  const bus = createBus<Record<string, any>>({ onError() {}, onWarning, ...options });
  onTestFinished(() => bus.shutdown({ timeoutMs: 0 }).then(() => {}));
  return { bus, warnings };
}

export function signal<T = void>() {
  let resolve!: (value: T) => void;
  return Object.assign(new Promise<T>((done) => (resolve = done)), { resolve: (value: T) => resolve(value) });
}

export const range = (count: number) => Array.from({ length: count }, (_, n) => n);

export const NEVER_POLL = { pollMs: 3_600_000, claimIdleMs: 3_600_000 };
