import { RefusedError } from '../../broker/errors.js';
import type { ConnectionContext } from '../../broker/adapter.js';
import {
  Alarm,
  Code,
  promised,
  type Client,
  type KafkaError,
  type Driver,
  type DriverConfig,
  type Metadata,
} from './driver.js';

export interface Config {
  readonly kafka: Driver;
  /** The brokers, and the user's own properties. */
  readonly shared: DriverConfig;
  readonly topic: string;
  readonly maxEventBytes: number;
  readonly sendTimeoutMs: number;
  /** Set for the clients after a connection's first. The broker is known to be there, so they wait longer for it. */
  readonly isReached?: boolean;
}

export const REQUEST_TIMEOUT_MS = 5000;

export function consumerProperties({ shared }: Config, group: string): DriverConfig {
  return {
    // These bound what librdkafka fetches ahead, outside the JavaScript heap.
    'queued.max.messages.kbytes': 4096,
    'fetch.max.bytes': Math.max(4 * 1024 * 1024, Number(shared['message.max.bytes']) || 0),
    'fetch.queue.backoff.ms': 10,
    ...shared,
    'group.id': group,
    'enable.auto.commit': false,
    'allow.auto.create.topics': false,
    // Any other choice skips messages. The user's only says where a new group begins.
    'auto.offset.reset': 'earliest',
  };
}

/** The driver throws at a property that it does not know or accept. */
export function construct<T>(make: () => T): T {
  try {
    return make();
  } catch (error) {
    throw new RefusedError((error as Error).message);
  }
}

/** Connects a client, and returns a way to disconnect it. That also happens when the signal aborts. */
export async function openClient(
  client: Client,
  { topic, isReached }: Config,
  { signal, lost }: ConnectionContext,
  disconnect: () => Promise<void>,
): Promise<() => Promise<void>> {
  signal.throwIfAborted();
  client.on('error', lost);

  // Connecting fails with a bare "transport failure". Only the log has the cause.
  let cause: string | undefined;
  let connecting = true;
  client.on('event.log', ({ fac, message }) => {
    // Without its timing, a fault that persists has one text, and so is reported once a minute.
    if (fac === 'FAIL') cause = message.replace(/^\[thrd:.*?\]: | \(after \d+ms in state .*/g, '');
  });
  client.on('event.error', ({ message }) => {
    if (connecting && message === Alarm.authentication) lost(new RefusedError(cause ?? message));
  });
  const timeout = isReached ? 3 * REQUEST_TIMEOUT_MS : REQUEST_TIMEOUT_MS;
  await promised<Metadata>((done) => client.connect({ topic, timeout }, done)).catch((error: KafkaError) => {
    // librdkafka checks how the properties fit together only now.
    if (error.code === Code.state) throw new RefusedError(error.message);
    throw cause === undefined ? error : new Error(cause);
  });
  connecting = false;

  let closed: Promise<void> | undefined;
  function close(): Promise<void> {
    signal.removeEventListener('abort', onAbort);
    return (closed ??= disconnect().catch(() => {}));
  }
  const onAbort = (): void => void close();
  if (signal.aborted) onAbort();
  else signal.addEventListener('abort', onAbort);
  signal.throwIfAborted();
  return close;
}

/**
 * librdkafka mends its own sockets, and keeps its place in the group and its producer id when it does. So
 * the connection counts as lost only when no broker answers. That is checked at each alarm, and every 15 s.
 */
export function watchCluster(client: Client, topic: string, { signal, lost }: ConnectionContext): void {
  let probing = false;
  function probe(tries: number): void {
    if (probing || signal.aborted) return;
    probing = true;
    client.getMetadata({ topic, allTopics: false, timeout: REQUEST_TIMEOUT_MS }, (error) => {
      probing = false;
      if (error && tries > 1) probe(tries - 1);
      else if (error) lost(new Error(`no broker answers (${error.message})`));
    });
  }
  // One late answer from a busy broker is no reason to give up every partition.
  const timer = setInterval(() => probe(2), 15_000);
  signal.addEventListener('abort', () => clearInterval(timer));
  client.on('event.error', ({ message }) => message === Alarm.allBrokersDown && probe(1));
}
