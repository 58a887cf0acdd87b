import { createRequire } from 'node:module';
import type * as Driver from 'amqplib';
import { assembleTransport, type BrokerTransport } from '../../bus/transport/create-transport.js';
import {
  checkDriverOptions,
  loadDriver,
  mayHoldPassword,
  parseBrokerUrl,
} from '../../bus/transport/driver.js';
import { settingsFrom, type TransportOptions } from '../../bus/transport/options.js';
import { aName } from '../../support/check.js';
import { connect } from './connection.js';
import { namesFor } from './topology.js';

export interface RabbitmqTransportOptions extends TransportOptions {
  /** `amqp://user:password@host:port/vhost`, or `amqps://` for TLS. */
  url: string;
  /** The fanout exchange, whose name also begins those of the queues. The default is `headgate`. */
  exchange?: string;
  /** amqplib's socket options, such as `ca`, `cert`, `key` and `credentials`. */
  driver?: Driver.SocketOptions;
}

/** Carries events through a fanout exchange, with a quorum queue for each group. Needs `amqplib`. */
export function rabbitmqTransport(options: RabbitmqTransportOptions): BrokerTransport {
  const call = 'rabbitmqTransport';
  const settings = settingsFrom(call, options, {
    url: mayHoldPassword,
    exchange: aName,
    driver: mayHoldPassword,
  });
  const { exchange = 'headgate', group = '', driver = {} } = options;
  const { url, secrets } = parseBrokerUrl(call, options.url, 'amqp');
  checkDriverOptions(call, driver);
  if (Buffer.byteLength(namesFor(exchange, group).deadLetters) > 255) {
    throw new TypeError(`${call}: exchange and group must be at most 241 bytes together`);
  }
  const amqp = loadDriver(call, 'amqplib', createRequire(import.meta.url)) as typeof Driver;

  // The server suggests 60 s, and a silent connection is noticed only after two beats.
  if (!url.searchParams.has('heartbeat')) url.searchParams.set('heartbeat', '15');
  const learned = { maxBytes: Infinity };
  return assembleTransport(
    {
      name: `RabbitMQ at ${url.host}`,
      secrets: [...secrets, driver.credentials?.password, driver.passphrase],
      connect: (context) => connect({ amqp, url: url.href, driver, exchange, learned }, context),
    },
    settings,
  );
}
