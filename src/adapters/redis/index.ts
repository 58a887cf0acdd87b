import { createRequire } from 'node:module';
import type * as Driver from 'ioredis';
import { assembleTransport, type BrokerTransport } from '../../broker/create-transport.js';
import { checkDriverOptions, loadDriver, mayHoldPassword, parseBrokerUrl } from '../../broker/driver.js';
import { settingsFrom, type TransportOptions } from '../../broker/options.js';
import { aBoolean, aName, milliseconds, wholeNumber } from '../../support/check.js';
import { connect } from './connection.js';

export interface RedisTransportOptions extends TransportOptions {
  /** `redis://user:password@host:port/db`, or `rediss://` for TLS. */
  url: string;
  /** Sentinels, each as `host:port`. The host in `url` is then the name under which they know the primary. */
  sentinels?: readonly string[] | undefined;
  /** How many replicas must have an event before its publish is confirmed. The default is 0. */
  replicas?: number | undefined;
  /** The key of the stream. The default is `headgate`. */
  stream?: string | undefined;
  /** How long a process may be silent before its messages go to another. The default is 30 s. */
  claimIdleMs?: number | undefined;
  /**
   * Whether consumers remove the entries that every group has acknowledged. They do unless a process has said
   * `false`. That is stored with the stream, and holds for all until a process says `true`.
   */
  trim?: boolean | undefined;
  /** For ioredis, such as `tls` or `password`. Those that govern reconnection and replies are overridden. */
  driver?: Driver.RedisOptions | undefined;
}

function parseSentinels(call: string, addresses: unknown): { host: string; port: number }[] {
  const wrong = new TypeError(`${call}: sentinels must be an array of one or more 'host:port'`);
  if (!Array.isArray(addresses) || addresses.length === 0) throw wrong;
  return addresses.map((address) => {
    const [, host, port] = /^\[?([^\s@/[\]]+)\]?:(\d+)$/.exec(String(address)) ?? [];
    if (!host) throw wrong;
    return { host, port: Number(port) };
  });
}

/** Carries events in a Redis stream, with a consumer group for each group. Needs Redis 6.2 and `ioredis`. */
export function redisTransport(options: RedisTransportOptions): BrokerTransport {
  const call = 'redisTransport';
  const settings = settingsFrom(call, options, {
    url: mayHoldPassword,
    sentinels: mayHoldPassword,
    replicas: wholeNumber(0),
    stream: aName,
    claimIdleMs: milliseconds(100),
    trim: aBoolean,
    driver: mayHoldPassword,
  });
  const { stream = 'headgate', claimIdleMs = 30_000, trim, replicas = 0, driver = {} } = options;
  const { url, secrets } = parseBrokerUrl(call, options.url, 'redis');
  const sentinels = options.sentinels && {
    name: url.hostname,
    sentinels: parseSentinels(call, options.sentinels),
  };
  checkDriverOptions(call, driver);
  const { Redis } = loadDriver(call, 'ioredis', createRequire(import.meta.url)) as typeof Driver;

  const config = {
    Redis,
    url: url.href,
    sentinels,
    replicas,
    driver,
    stream,
    claimIdleMs,
    trim,
    formerNames: new Set<string>(),
  };
  return assembleTransport(
    {
      name: `Redis at ${url.host}`,
      destination: { system: 'redis', name: stream },
      secrets: [...secrets, url.searchParams.get('password') ?? '', driver.password, driver.sentinelPassword],
      connect: (context) => connect(config, context),
    },
    settings,
  );
}
