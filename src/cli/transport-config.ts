import { z } from 'zod';
import type { BrokerTransport, TransportOptions } from '../bus/transport/index.js';
import { messageOf } from '../support/message-of.js';
import { CommandError } from './errors.js';

const name = z.string().min(1);
const count = z.int().min(1);
const delay = z.int().min(0);

const shared = {
  group: name,
  prefetch: count.optional(),
  max_deliveries: count.optional(),
  redelivery_delay_ms: delay.optional(),
  max_redelivery_delay_ms: delay.optional(),
  send_timeout_ms: count.optional(),
  connect_timeout_ms: count.optional(),
  max_event_bytes: count.optional(),
  source: name.optional(),
  /** Passed to the driver as it is. */
  driver: z.record(z.string(), z.unknown()).optional(),
  /** More options for the driver, each with the name of the environment variable that holds its value. */
  driver_env: z.record(z.string(), name).optional(),
};

/** `url_env` names an environment variable that holds the URL, which keeps a password out of the file. */
const address = { url: name.optional(), url_env: name.optional() };

/** The `[transport]` table of headgate.toml. */
export const transportSchema = z
  .discriminatedUnion('type', [
    z.strictObject({
      type: z.literal('redis'),
      ...address,
      ...shared,
      stream: name.optional(),
      claim_idle_ms: count.optional(),
      trim: z.boolean().optional(),
    }),
    z.strictObject({ type: z.literal('rabbitmq'), ...address, ...shared, exchange: name.optional() }),
    z.strictObject({
      type: z.literal('kafka'),
      brokers: z.array(name).min(1),
      ...shared,
      topic: name.optional(),
    }),
  ])
  .refine((table) => table.type === 'kafka' || (table.url === undefined) !== (table.url_env === undefined), {
    path: ['url'],
    message: 'Give either url, or url_env with the name of an environment variable that holds it',
  });

export type TransportConfig = z.infer<typeof transportSchema>;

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
    prefetch: config.prefetch,
    maxDeliveries: config.max_deliveries,
    redeliveryDelayMs: config.redelivery_delay_ms,
    maxRedeliveryDelayMs: config.max_redelivery_delay_ms,
    sendTimeoutMs: config.send_timeout_ms,
    connectTimeoutMs: config.connect_timeout_ms,
    maxEventBytes: config.max_event_bytes,
    source: config.source,
    driver: { ...config.driver, ...Object.fromEntries(secrets) },
  };
  if (config.type === 'kafka') {
    const { kafkaTransport } = await import('../adapters/kafka/index.js');
    return kafkaTransport({ ...options, brokers: config.brokers, topic: config.topic });
  }
  const url = config.url ?? fromEnvironment(config.url_env!);
  if (config.type === 'rabbitmq') {
    const { rabbitmqTransport } = await import('../adapters/rabbitmq/index.js');
    return rabbitmqTransport({ ...options, url, exchange: config.exchange });
  }
  const { redisTransport } = await import('../adapters/redis/index.js');
  const { stream, claim_idle_ms: claimIdleMs, trim } = config;
  return redisTransport({ ...options, url, stream, claimIdleMs, trim });
}

/** Makes the transport without connecting. A bad value or a missing driver is a `CommandError`. */
export async function transportFrom(config: TransportConfig): Promise<BrokerTransport> {
  try {
    return await build(config);
  } catch (error) {
    throw error instanceof CommandError ? error : new CommandError(messageOf(error));
  }
}
