import { TransportError, type BrokerTransport } from '../broker/index.js';
import { isTable } from './config-table.js';
import { CommandError } from './errors.js';
import { readToml } from './read-toml.js';
import { transportFaults, transportFrom, type TransportConfig } from './transport-config.js';

export interface SourceOptions {
  url?: string | undefined;
  group?: string;
  name?: string;
  config?: string;
}

function tableFromUrl(url: string): Record<string, unknown> {
  if (/^rediss?:/i.test(url)) return { type: 'redis', url };
  if (/^amqps?:/i.test(url)) return { type: 'rabbitmq', url };
  if (/^kafka:\/\//i.test(url)) return { type: 'kafka', brokers: url.slice('kafka://'.length).split(',') };
  throw new CommandError('--url must begin with redis://, rediss://, amqp://, amqps:// or kafka://');
}

function tableFromFile(file: string): Record<string, unknown> {
  // The monitor's commands pass "$HEADGATE_URL", which is empty until it is set.
  const remedy = 'Give --url and --group, or --config. If the URL comes from HEADGATE_URL, set that first';
  const table = readToml(file, remedy).transport;
  if (!isTable(table)) throw new CommandError(`${file} has no [transport] table. ${remedy}`);
  return table;
}

const NAME_KEYS: Record<string, string> = { redis: 'stream', rabbitmq: 'exchange', kafka: 'topic' };

/** The broker and the group, from the flags, or else from a file whose group and name the flags override. */
export function configFrom({ url, group, name, config }: SourceOptions): TransportConfig {
  if (url && config) throw new CommandError('Give --url or --config, not both');
  if (url && !group) throw new CommandError('--group is required with a URL');
  const table = url ? tableFromUrl(url) : tableFromFile(config ?? 'headgate.toml');
  const nameKey = NAME_KEYS[String(table.type)];
  const merged = { ...table, ...(group && { group }), ...(name && nameKey && { [nameKey]: name }) };
  const faults = transportFaults(merged);
  if (faults.length === 0) return merged as TransportConfig;
  throw new CommandError(`The [transport] table is wrong:\n${faults.join('\n')}`);
}

/** Does a command's work. What the broker or the arguments are to blame for is shown without a stack. */
export async function withTransport(
  options: SourceOptions,
  work: (transport: BrokerTransport, group: string) => Promise<void>,
): Promise<void> {
  const config = configFrom(options);
  try {
    await work(await transportFrom(config), config.group);
  } catch (error) {
    const isExpected = error instanceof TransportError || error instanceof RangeError;
    throw isExpected ? new CommandError(error.message) : error;
  }
}
