import type { Redis, RedisOptions } from 'ioredis';
import { DeniedError } from '../../broker/errors.js';
import type { ConnectionContext } from '../../broker/adapter.js';

export interface Config {
  readonly Redis: typeof Redis;
  readonly url: string;
  /** With these, the host in `url` is the name of the primary. */
  readonly sentinels: { name: string; sentinels: { host: string; port: number }[] } | undefined;
  readonly replicas: number;
  readonly driver: RedisOptions;
  readonly stream: string;
  readonly claimIdleMs: number;
  readonly trim: boolean;
  /** The consumer names of this transport's connections while they may hold entries, with their retries' ids. */
  readonly unreleased: Map<string, ReadonlySet<string>>;
}

/** Within a script, each version of Redis has its own words for NOPERM. */
const FINAL = /\b(WRONGPASS|NOAUTH|NOPERM|WRONGTYPE|The user executing the script|ACL failure in script)\b/;

/** Marks the replies that the same request would get again, whatever its data. */
export const classify = (error: Error): Error =>
  FINAL.test(error.message) ? new DeniedError(error.message) : error;

const SOCKET_TIMEOUT_MS = 15_000;

/** One socket, which never reconnects and never sends a command twice. */
export async function openClient(config: Config, { signal, lost }: ConnectionContext): Promise<Redis> {
  signal.throwIfAborted();
  const client = new config.Redis(config.url, {
    socketTimeout: SOCKET_TIMEOUT_MS,
    // Without it, the old primary confirms writes for many seconds after a planned failover, and loses them.
    failoverDetector: true,
    ...config.sentinels,
    ...config.driver,
    protocol: 2,
    replyMapping: 'legacy',
    stringNumbers: false,
    lazyConnect: true,
    retryStrategy: null,
    sentinelRetryStrategy: () => null,
    reconnectOnError: null,
    enableOfflineQueue: false,
    enableAutoPipelining: false,
    autoResendUnfulfilledCommands: false,
    disconnectTimeout: 0,
  });
  client.on('error', (error: Error) => lost(classify(error)));
  client.on('end', () => lost(new Error('the connection was closed')));
  signal.addEventListener('abort', () => client.disconnect());
  await client.connect();
  return client;
}

/**
 * `socketTimeout` runs only while a reply is due, so an idle socket would never be found silent. An empty
 * script needs no right that a publisher lacks, as PING would, and any reply will do.
 */
export function keepAsking(client: Redis, signal: AbortSignal): void {
  const everyMs = (client.options.socketTimeout || SOCKET_TIMEOUT_MS) / 3;
  const timer = setInterval(() => void client.eval('return', 0).catch(() => {}), everyMs).unref();
  signal.addEventListener('abort', () => clearInterval(timer));
}

/** A batch goes once its items are this long, so that no command keeps the server busy for long. */
const BATCH_LENGTH = 65_536;

/** Gathers the items of one tick, and hands them to `flush` together. All get the result of the whole. */
export function batched<Result, Item extends { readonly length: number } = string>(
  flush: (items: Item[]) => Promise<Result>,
): (item: Item) => Promise<Result> {
  let batch: { items: Item[]; length: number; result: Promise<Result> } | undefined;
  return (item) => {
    if (!batch || batch.length >= BATCH_LENGTH) {
      const items: Item[] = [];
      const result = new Promise<Result>((resolve) =>
        process.nextTick(() => {
          if (batch?.items === items) batch = undefined;
          resolve(flush(items));
        }),
      );
      batch = { items, length: 0, result };
    }
    batch.items.push(item);
    batch.length += item.length;
    return batch.result;
  };
}
