import { createRequire } from 'node:module';
import { assembleTransport, type BrokerTransport } from '../../broker/create-transport.js';
import { checkDriverOptions, loadDriver, mayHoldPassword } from '../../broker/driver.js';
import { settingsFrom, type TransportOptions } from '../../broker/options.js';
import { check, type Rule } from '../../support/check.js';
import { connect } from './connection.js';
import type { Driver } from './driver.js';

export interface KafkaTransportOptions extends TransportOptions {
  /** Each as `host:port`. */
  brokers: readonly string[];
  /** The one Kafka topic that carries every event. The default is `headgate`. */
  topic?: string | undefined;
  /** librdkafka properties, such as `security.protocol`, `sasl.password` and `session.timeout.ms`. */
  driver?: Record<string, unknown> | undefined;
}

/** The group is part of the name of its dead-letter topic, so the rule for topics holds for both. */
const aTopicName: Rule = [
  'at most 117 letters, digits, dots, hyphens and underscores',
  (value) => typeof value === 'string' && /^[\w.-]{1,117}$/.test(value),
];

const isAddress = (value: unknown): boolean => typeof value === 'string' && /^[^\s@/]+$/.test(value);

/** Carries events in one Kafka topic, partitioned by `key`. Needs `@confluentinc/kafka-javascript`. */
export function kafkaTransport(options: KafkaTransportOptions): BrokerTransport {
  const call = 'kafkaTransport';
  const settings = settingsFrom(call, options, {
    brokers: mayHoldPassword,
    topic: aTopicName,
    driver: mayHoldPassword,
  });
  const { brokers, topic = 'headgate', group, driver = {} } = options;
  if (!Array.isArray(brokers) || brokers.length === 0 || !brokers.every(isAddress)) {
    throw new TypeError(`${call}: brokers must be an array of one or more 'host:port'`);
  }
  if (group !== undefined) check(call, 'group', group, aTopicName);
  checkDriverOptions(call, driver);
  const kafka = loadDriver(call, '@confluentinc/kafka-javascript', createRequire(import.meta.url)) as Driver;

  const shared = { ...driver, 'bootstrap.servers': brokers.join(',') };
  const config = {
    kafka,
    shared,
    topic,
    maxEventBytes: settings.maxEventBytes,
    sendTimeoutMs: settings.sendTimeoutMs,
  };
  return assembleTransport(
    {
      name: `Kafka at ${brokers.join(',')}`,
      destination: { system: 'kafka', name: topic },
      secrets: Object.entries(driver).flatMap(([name, value]) =>
        /password|secret|passphrase|key\.pem|jaas/.test(name) && typeof value === 'string' ? value : [],
      ),
      connect: (context) => connect(config, context),
    },
    settings,
  );
}
