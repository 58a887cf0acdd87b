import { readFile } from 'node:fs/promises';
import { parse, TomlError } from 'smol-toml';
import { TransportError, type BrokerTransport } from '../bus/transport/index.js';
import { messageOf } from '../support/message-of.js';
import { CommandError } from './errors.js';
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

async function tableFromFile(file: string): Promise<Record<string, unknown>> {
  let table: unknown;
  try {
    table = parse(new TextDecoder().decode(await readFile(file))).transport;
  } catch (error) {
    // The parser's message goes on to quote the file, which may hold a password.
    const reason =
      error instanceof TomlError ? `line ${error.line}: ${error.message.split('\n')[0]}` : messageOf(error);
    throw new CommandError(`Cannot read ${file}: ${reason}\nGive --url and --group, or --config.`);
  }
  if (typeof table !== 'object')
    throw new CommandError(`${file} has no [transport] table. Give --url and --group.`);
  return { ...table };
}

const NAME_KEYS: Record<string, string> = { redis: 'stream', rabbitmq: 'exchange', kafka: 'topic' };

/** The broker and the group, from the flags, or else from a file whose group and name the flags override. */
export async function configFrom({ url, group, name, config }: SourceOptions): Promise<TransportConfig> {
  if (url && config) throw new CommandError('Give --url or --config, not both');
  if (url && !group) throw new CommandError('--group is required with a URL');
  const table = url ? tableFromUrl(url) : await tableFromFile(config ?? 'headgate.toml');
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
  const config = await configFrom(options);
  try {
    await work(await transportFrom(config), config.group);
  } catch (error) {
    const isExpected = error instanceof TransportError || error instanceof RangeError;
    throw isExpected ? new CommandError(error.message) : error;
  }
}
