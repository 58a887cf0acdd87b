import { Option, type Command } from 'commander';
import type { SourceOptions } from './transport-source.js';

/** Adds a subcommand that acts on one group of one broker. */
export function addBrokerCommand<Options extends SourceOptions>(
  parent: Command,
  name: string,
  description: string,
  act: (options: Options) => Promise<void>,
): Command {
  return parent
    .command(name)
    .description(description)
    .addOption(
      new Option('--url <url>', 'redis://, rediss://, amqp://, amqps:// or kafka://host:port').env(
        'HEADGATE_URL',
      ),
    )
    .option('--group <name>', 'the group')
    .option('--name <name>', 'the stream, exchange or Kafka topic (default: headgate)')
    .option(
      '--config <file>',
      'without a URL, use the [transport] table of this file (default: headgate.toml)',
    )
    .action((options: Options, command: Command) => {
      // A file that was asked for outranks a URL that happens to be in the environment.
      const ignoreUrl = options.config !== undefined && command.getOptionValueSource('url') === 'env';
      return act(ignoreUrl ? { ...options, url: undefined } : options);
    });
}
