import { createRequire } from 'node:module';
import type * as Driver from 'amqplib';
import { assembleTransport, type BrokerTransport } from '../../broker/create-transport.js';
import { checkDriverOptions, loadDriver, mayHoldPassword, parseBrokerUrl } from '../../broker/driver.js';
import { settingsFrom, type TransportOptions } from '../../broker/options.js';
import { aName } from '../../support/check.js';
import { connect } from './connection.js';
import { MAX_NAME_BYTES } from './topology.js';

export interface RabbitmqTransportOptions extends TransportOptions {
  /** `amqp://user:password@host:port/vhost`, or `amqps://` for TLS. For a cluster, one for each node. */
  url: string | readonly string[];
  /** The fanout exchange, whose name also begins those of the queues. The default is `headgate`. */
  exchange?: string | undefined;
  /** amqplib's socket options, such as `ca`, `cert`, `key` and `credentials`. */
  // `@types/amqplib`, which versions before 2 need, has no name for this type.
  driver?: Parameters<typeof Driver.connect>[1] | undefined;
}

/** Carries events through a fanout exchange, with a quorum queue for each group and each lane. Needs `amqplib`. */
export function rabbitmqTransport(options: RabbitmqTransportOptions): BrokerTransport {
  const call = 'rabbitmqTransport';
  const settings = settingsFrom(call, options, {
    url: mayHoldPassword,
    exchange: aName,
    driver: mayHoldPassword,
  });
  const { exchange = 'headgate', group = '', driver = {} } = options;
  const given: readonly unknown[] =
    Array.isArray(options.url) && options.url.length > 0 ? options.url : [options.url];
  const nodes = given.map((url) => parseBrokerUrl(call, url, 'amqp'));
  checkDriverOptions(call, driver);
  if (Buffer.byteLength(exchange + group) > MAX_NAME_BYTES) {
    throw new TypeError(`${call}: exchange and group must be at most ${MAX_NAME_BYTES} bytes together`);
  }
  const amqp = loadDriver(call, 'amqplib', createRequire(import.meta.url)) as typeof Driver;

  const urls = nodes.map(({ url }) => {
    // The server suggests 60 s, and a silent connection is noticed only after two beats.
    if (!url.searchParams.has('heartbeat')) url.searchParams.set('heartbeat', '15');
    // A note must fit in one frame, and amqplib 0.10 asks for 4 KB, which RabbitMQ 4.1 refuses.
    if (!url.searchParams.has('frameMax')) url.searchParams.set('frameMax', '131072');
    return url.href;
  });
  const config = {
    amqp,
    urls,
    driver,
    exchange,
    maxHoldMs: settings.maxHoldMs,
    learned: { maxBytes: Infinity },
  };
  return assembleTransport(
    {
      name: `RabbitMQ at ${nodes.map(({ url }) => url.host).join(',')}`,
      destination: { system: 'rabbitmq', name: exchange },
      secrets: [...nodes.flatMap(({ secrets }) => secrets), driver.credentials?.password, driver.passphrase],
      connect: (context) => connect(config, context),
    },
    settings,
  );
}
