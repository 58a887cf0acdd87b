import { kafkaTransport } from 'headgate/kafka';
import { rabbitmqTransport } from 'headgate/rabbitmq';
import { redisTransport } from 'headgate/redis';
import { withOldestDriver } from './oldest-driver.js';

/** How long a silent process keeps its messages. It is short, so that tests see it run out. */
export const LEASE_MS = 6000;

/** The transport that a URL calls for, on the stream, exchange or topic `name`. */
export function transportFor(
  url: string,
  name: string,
  { oldestDriver, ...given }: Record<string, any> = {},
) {
  const make = () => withGivenDriver(url, name, given);
  const isOldest = oldestDriver || (process.env.HEADGATE_TEST_OLDEST_DRIVERS && !url.startsWith('kafka'));
  return isOldest ? withOldestDriver(make) : make();
}

function withGivenDriver(url: string, name: string, given: Record<string, any>) {
  // Patient, so that only a test that asks for a timeout meets one on a busy machine.
  const options: Record<string, any> = { sendTimeoutMs: 120_000, connectTimeoutMs: 120_000, ...given };
  if (url.startsWith('redis'))
    return redisTransport({ url, stream: name, claimIdleMs: LEASE_MS, ...options });
  if (url.startsWith('amqp')) return rabbitmqTransport({ url, exchange: name, ...options });
  const quick = { 'session.timeout.ms': LEASE_MS, 'heartbeat.interval.ms': 300 };
  // Under KIP-848 these are the broker's to set.
  const driver = { ...(!options.driver?.['group.protocol'] && quick), ...options.driver };
  return kafkaTransport({
    brokers: url.slice('kafka://'.length).split(','),
    topic: name,
    ...options,
    driver,
  });
}
