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
  /** Unset if this transport follows what is stored. `true` is unset once it has been stored. */
  trim: boolean | undefined;
  /** The member names of this transport's connections, for as long as they may have entries out. */
  readonly formerNames: Set<string>;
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
