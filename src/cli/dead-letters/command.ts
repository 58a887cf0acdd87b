import { InvalidArgumentError, type Command } from 'commander';
import { parseCount } from '../counts.js';
import { addBrokerCommand } from '../transport-flags.js';
import type { ActionOptions } from './actions.js';

/** An unset shell variable must not turn a filter off. */
function parseText(text: string): string {
  if (text) return text;
  throw new InvalidArgumentError('It must not be empty.');
}

export function addDeadLettersCommand(program: Command): void {
  const parent = program
    .command('dead-letters')
    .description('work with the messages that a group gave up on');

  const add = (name: 'list' | 'count' | 'replay' | 'discard', description: string): Command =>
    addBrokerCommand(parent, name, description, async (options: ActionOptions) =>
      (await import('./actions.js')).act(name, options),
    )
      .option('--id <id...>', 'only these events or letters', (id, ids?: string[]) => [
        ...(ids ?? []),
        parseText(id),
      ])
      .option('--source <source>', 'only events with this CloudEvents source', parseText)
      .option('--topic <pattern>', 'only events whose topic matches', parseText)
      .option('--listener <name>', 'only what this listener gave up', parseText);

  add('list', 'show dead letters, oldest first')
    .option('--offset <N>', 'skip this many', (text) => (text === '0' ? 0 : parseCount(text)))
    .option('--limit <N>', 'show at most this many', parseCount)
    .option('--json', 'print one JSON object a line, with the stack and the causes');
  add('count', 'print the number of dead letters');
  add('replay', 'send dead letters to their group again').option(
    '--all-listeners',
    'to every listener that matches, and not only the one that failed',
  );
  add('discard', 'remove dead letters for good');
}
