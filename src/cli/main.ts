#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { addDeadLettersCommand } from './dead-letters/command.js';
import { CommandError } from './errors.js';
import { addGroupCommand } from './group/command.js';
import { addInitCommand } from './init/command.js';
import { addReplayCommand } from './replay/command.js';
import { addRunCommand } from './run/command.js';
import { flushOutput, printError } from './terminal.js';

const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };

const program = new Command('headgate')
  .description('An event bus on RxJS that stays correct under overload')
  .version(version)
  .showHelpAfterError('(add --help for usage)');
addInitCommand(program);
addRunCommand(program);
addReplayCommand(program);
addDeadLettersCommand(program);
addGroupCommand(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommandError) printError(error.message);
  else console.error(error);
  process.exitCode = 1;
}

// A user's module may have left a timer or a socket open.
await flushOutput();
process.exit();
