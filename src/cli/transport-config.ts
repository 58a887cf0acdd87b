import type { BrokerTransport, TransportOptions } from '../broker/index.js';
import { aBoolean, oneOf, wholeNumber, type Rules } from '../support/check.js';
import { messageOf } from '../support/message-of.js';
import { aListOf, aTomlTable, isTable, someText, tableFaults } from './config-table.js';
import { CommandError } from './errors.js';

interface Shared {
  group: string;
  topics?: string[];
  prefetch?: number;
  max_held?: number;
  max_hold_ms?: number;
  absent_listener_ms?: number;
  max_deliveries?: number;
  redelivery_delay_ms?: number;
  max_redelivery_delay_ms?: number;
  send_timeout_ms?: number;
  connect_timeout_ms?: number;
  max_event_bytes?: number;
  source?: string;
  /** Passed to the driver as it is. */
  driver?: Record<string, unknown>;
  /** More options for the driver, each with the name of the environment variable that holds its value. */
  driver_env?: Record<string, string>;
}

/** `url_env` names an environment variable that holds the URL, which keeps a password out of the file. */
interface Address {
  url?: string;
  url_env?: string;
}

interface Tables {
  redis: Shared &
    Address & {
      sentinels?: string[];
      replicas?: number;
      stream?: string;
      claim_idle_ms?: number;
      trim?: boolean;
    };
  rabbitmq: Shared & Address & { exchange?: string };
  kafka: Shared & { brokers: string[]; topic?: string };
}

/** The `[transport]` table of headgate.toml. */
export type TransportConfig = { [Type in keyof Tables]: { type: Type } & Tables[Type] }[keyof Tables];

const count = wholeNumber(1);
const addresses = aListOf('one or more addresses', someText, 1);
const delay = wholeNumber(0);

const shared: Rules<Shared> = {
  group: someText,
  topics: aListOf('patterns', someText),
  prefetch: count,
  max_held: wholeNumber(0),
  max_hold_ms: delay,
  absent_listener_ms: delay,
  max_deliveries: count,
  redelivery_delay_ms: delay,
  max_redelivery_delay_ms: delay,
  send_timeout_ms: count,
  connect_timeout_ms: count,
  max_event_bytes: count,
  source: someText,
  driver: aTomlTable,
  driver_env: [
    'a table of names of environment variables',
    (value) => isTable(value) && Object.values(value).every(someText[1]),
  ],
};

const address: Rules<Address> = { url: someText, url_env: someText };

const RULES: { [Type in keyof Tables]: Rules<Tables[Type]> } = {
  redis: {
    ...address,
    ...shared,
    sentinels: addresses,
    replicas: wholeNumber(0),
    stream: someText,
    claim_idle_ms: count,
    trim: aBoolean,
  },
  rabbitmq: { ...address, ...shared, exchange: someText },
  kafka: { brokers: addresses, ...shared, topic: someText },
};

export function transportFaults(table: Record<string, unknown>): string[] {
  const type = oneOf(...Object.keys(RULES));
  if (!type[1](table.type)) return [`transport.type: must be ${type[0]}`];
  const rules = { type, ...RULES[table.type as keyof Tables] };
  const faults = tableFaults<Record<string, unknown>>('transport', table, rules, {
    required: ['group', 'brokers'],
  });
  if (table.type === 'kafka' || (table.url === undefined) !== (table.url_env === undefined)) return faults;
  return [
    ...faults,
    'transport.url: Give either url, or url_env with the name of an environment variable that holds it',
  ];
}

function fromEnvironment(variable: string): string {
  const value = process.env[variable];
  if (value) return value;
  // The secret itself may have been put where its variable's name belongs.
  const shown = /^[A-Z_][A-Z\d_]*$/i.test(variable) ? variable : 'that it names';
  throw new CommandError(`transport: the environment variable ${shown} is not set`);
}

async function build(config: TransportConfig): Promise<BrokerTransport> {
  const secrets = Object.entries(config.driver_env ?? {}).map(([key, from]) => [key, fromEnvironment(from)]);
  const options: TransportOptions & { driver: Record<string, never> } = {
    group: config.group,
    topics: config.topics,
    prefetch: config.prefetch,
    maxHeld: config.max_held,
    maxHoldMs: config.max_hold_ms,
    absentListenerMs: config.absent_listener_ms,
    maxDeliveries: config.max_deliveries,
    redeliveryDelayMs: config.redelivery_delay_ms,
    maxRedeliveryDelayMs: config.max_redelivery_delay_ms,
    sendTimeoutMs: config.send_timeout_ms,
    connectTimeoutMs: config.connect_timeout_ms,
    maxEventBytes: config.max_event_bytes,
    source: config.source,
    driver: { ...config.driver, ...Object.fromEntries(secrets) },
  } satisfies Record<keyof TransportOptions | 'driver', unknown>;
  if (config.type === 'kafka') {
    const { kafkaTransport } = await import('../adapters/kafka/index.js');
    return kafkaTransport({ ...options, brokers: config.brokers, topic: config.topic });
  }
  const url = config.url ?? fromEnvironment(config.url_env!);
  if (config.type === 'rabbitmq') {
    const { rabbitmqTransport } = await import('../adapters/rabbitmq/index.js');
    // One string serves a file, a variable and a flag alike.
    const nodes = url.split(/,\s*(?=amqps?:\/\/)/i);
    return rabbitmqTransport({ ...options, url: nodes, exchange: config.exchange });
  }
  const { redisTransport } = await import('../adapters/redis/index.js');
  const { sentinels, replicas, stream, claim_idle_ms: claimIdleMs, trim } = config;
  return redisTransport({ ...options, url, sentinels, replicas, stream, claimIdleMs, trim });
}

/** Makes the transport without connecting. A bad value or a missing driver is a `CommandError`. */
export async function transportFrom(config: TransportConfig): Promise<BrokerTransport> {
  try {
    return await build(config);
  } catch (error) {
    throw error instanceof CommandError ? error : new CommandError(messageOf(error));
  }
}
