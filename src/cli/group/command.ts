import { Option, type Command } from 'commander';
import { addBrokerCommand } from '../transport-flags.js';
import type { ActionOptions } from './actions.js';

export function addGroupCommand(program: Command): void {
  const parent = program.command('group').description("work with a broker's consumer group");

  const add = (name: 'depth' | 'declare' | 'delete' | 'forget' | 'unblock', description: string): Command =>
    addBrokerCommand(parent, name, description, async (options: ActionOptions) =>
      (await import('./actions.js')).act(name, options),
    );

  add('depth', 'show what the broker holds for the group and each of its listeners').option(
    '--json',
    'print one JSON object',
  );
  add('declare', 'create the group, so that events are kept for it before its first consumer');
  add('delete', 'remove the group').option(
    '--force',
    'also if it has events or dead letters, which are lost',
  );

  const forListener = (name: 'forget' | 'unblock', description: string): Command =>
    add(name, description)
      .requiredOption('--listener <name>', "the listener's name")
      .option('--app <name>', 'its app, if several have a listener of that name');

  forListener('forget', "end a listener's absence, and discard the events in its lane");
  forListener('unblock', 'deal now with the failed event that blocks a queued line')
    .addOption(
      new Option('--action <action>', 'what to do with it')
        .choices(['retry', 'dead-letter'])
        .makeOptionMandatory(),
    )
    .option('--key <key>', "the line's key (default: every blocked line)");
}
