import type { Command } from 'commander';
import { addBrokerCommand } from '../transport-flags.js';
import type { ActionOptions } from './actions.js';

export function addGroupCommand(program: Command): void {
  const parent = program.command('group').description("work with a broker's consumer group");

  const add = (name: 'depth' | 'declare' | 'delete', description: string): Command =>
    addBrokerCommand(parent, name, description, async (options: ActionOptions) =>
      (await import('./actions.js')).act(name, options),
    );

  add('depth', 'show what the broker holds for the group').option('--json', 'print one JSON object');
  add('declare', 'create the group, so that events are kept for it before its first consumer');
  add('delete', 'remove the group').option(
    '--force',
    'also if it has events or dead letters, which are lost',
  );
}
