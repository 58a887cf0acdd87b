import { createRequire } from 'node:module';
import type * as Driver from 'ioredis';
import { assembleTransport, type BrokerTransport } from '../../bus/transport/create-transport.js';
import {
  checkDriverOptions,
  loadDriver,
  mayHoldPassword,
  parseBrokerUrl,
} from '../../bus/transport/driver.js';
import { settingsFrom, type TransportOptions } from '../../bus/transport/options.js';
import { aBoolean, aName, milliseconds } from '../../support/check.js';
import { connect } from './connection.js';

export interface RedisTransportOptions extends TransportOptions {
  /** `redis://user:password@host:port/db`, or `rediss://` for TLS. */
  url: string;
  /** The key of the stream. The default is `headgate`. */
  stream?: string;
  /** How long a process may be silent before its messages go to another. The default is 30 s. */
  claimIdleMs?: number;
  /** Whether this consumer removes entries that every group has acknowledged. The default is true. */
  trim?: boolean;
  /** For ioredis, such as `tls` or `password`. Those that govern reconnection and replies are overridden. */
  driver?: Driver.RedisOptions;
}

/** Carries events in a Redis stream, with a consumer group for each group. Needs Redis 6.2 and `ioredis`. */
export function redisTransport(options: RedisTransportOptions): BrokerTransport {
  const call = 'redisTransport';
  const settings = settingsFrom(call, options, {
    url: mayHoldPassword,
    stream: aName,
    claimIdleMs: milliseconds(100),
    trim: aBoolean,
    driver: mayHoldPassword,
  });
  const { stream = 'headgate', claimIdleMs = 30_000, trim = true, driver = {} } = options;
  const { url, secrets } = parseBrokerUrl(call, options.url, 'redis');
  checkDriverOptions(call, driver);
  const { Redis } = loadDriver(call, 'ioredis', createRequire(import.meta.url)) as typeof Driver;

  const config = { Redis, url: url.href, driver, stream, claimIdleMs, trim, unreleased: new Set<string>() };
  return assembleTransport(
    {
      name: `Redis at ${url.host}`,
      secrets: [...secrets, url.searchParams.get('password') ?? '', driver.password, driver.sentinelPassword],
      connect: (context) => connect(config, context),
    },
    settings,
  );
}
