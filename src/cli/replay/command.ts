import { InvalidArgumentError, type Command } from 'commander';
import { parseCount } from '../counts.js';
import type { ReplayOptions } from './replay.js';

function parseSpeed(text: string): number {
  if (text === 'max') return Infinity;
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('It must be a number above 0, or "max".');
}

export function addReplayCommand(program: Command): void {
  program
    .command('replay')
    .description('try an app or listeners on recorded events')
    .argument(
      '<file>',
      'JSON Lines of { topic, data, time? }, a Home Assistant history (CSV) or websocket frames; - is standard input',
    )
    .requiredOption(
      '--app <module>',
      'a module whose default export is an App class, or takes the bus; may be given several times',
      (path: string, earlier: string[] | undefined) => [...(earlier ?? []), path],
    )
    .option('--config <file>', "where an App's config comes from (default: headgate.toml, if there is one)")
    .option('--mocks <module>', "a module whose default export answers an App's calls, by 'domain.service'")
    .option('--obey-calls', "let an App's turn_on and its like change states")
    .option('--json', 'print only bus.stats(), as JSON')
    .option(
      '--speed <N|max>',
      "play in real time, N times as fast, instead of on the recording's clock",
      parseSpeed,
    )
    .option('--slots <N>', 'how many handlers may run at once (default: 50)', parseCount)
    .action(async (file: string, options: ReplayOptions) => {
      const { replay } = await import('./replay.js');
      process.exitCode = await replay(file, options);
    });
}
