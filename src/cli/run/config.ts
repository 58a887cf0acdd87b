import { readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parse, TomlError } from 'smol-toml';
import { z } from 'zod';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { decodeFile } from '../text.js';
import { configSchema } from './schema.js';

const MAX_BYTES = 2 ** 20;

export interface AppEntry {
  readonly name: string;
  /** An absolute path. */
  readonly module: string;
  readonly config: Record<string, unknown>;
}

export interface Config extends Omit<z.output<typeof configSchema>, 'apps'> {
  readonly apps: Map<string, AppEntry>;
}

const KINDS: Record<string, string> = {
  string: 'text in quotes',
  boolean: 'true or false',
  number: 'a number',
  int: 'a whole number',
  array: 'a list',
  object: 'a table',
  record: 'a table',
};

function hintFor(path: PropertyKey[], keys: string[]): string {
  if (path[0] === 'apps') return `. The app's own settings go under [${path.join('.')}.config]`;
  const isToken = path[0] === 'home_assistant' && keys.some((key) => key.includes('token'));
  return isToken ? '. The token comes from the environment variable that token_env names' : '';
}

/** No message shows a value, since one may be a secret. */
function describe(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'unrecognized_keys' && issue.inst instanceof z.ZodObject) {
    const allowed = Object.keys(issue.inst.shape as object).join(', ');
    const unknown = issue.keys.map((key) => `'${key}'`).join(', ');
    return `unknown key ${unknown}; allowed: ${allowed}${hintFor(issue.path ?? [], issue.keys)}`;
  }
  const choices: unknown = issue.values ?? issue.options;
  if (Array.isArray(choices))
    return `must be one of ${choices.map((each) => JSON.stringify(each)).join(', ')}`;
  if (issue.code === 'too_big') return `must be ${issue.maximum} or less`;
  if (issue.code === 'too_small') {
    return issue.origin === 'number' ? `must be ${issue.minimum} or more` : 'must not be empty';
  }
  if (issue.code !== 'invalid_type') return undefined;
  return `${issue.input === undefined ? 'is missing; it ' : ''}must be ${KINDS[issue.expected] ?? issue.expected}`;
}

/** The parser tells what it expected, which is little help with a character that looks right. */
function syntaxHint(cause: string, line: string): string {
  if (line.includes('\r')) return '. Its lines end with CR alone: save it with LF or CRLF';
  if (/escape|unicode/i.test(cause)) return ". Write a path with / or in 'single quotes'";
  if (/[“”„‘’]/.test(line)) return '. The line has curly quotes: use straight ones';
  return /[^\S\t ]/.test(line) ? '. The line has a no-break or other special space: use a plain one' : '';
}

function readText(file: string): string {
  try {
    if (statSync(file).size > MAX_BYTES) throw new CommandError(`${file} is over 1 MB`);
    // So that a string of several lines is the same whichever editor saved it.
    return decodeFile(file, readFileSync(file)).replaceAll('\r\n', '\n');
  } catch (error) {
    if (error instanceof CommandError) throw error;
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    const cause = missing ? 'there is no such file. `headgate init` writes one' : messageOf(error);
    throw new CommandError(`${file} cannot be read: ${cause}`);
  }
}

function readToml(file: string): unknown {
  const text = readText(file);
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // Its message goes on to quote the lines around the fault.
    const cause = error.message.split('\n')[0]!;
    const hint = syntaxHint(cause, text.split('\n')[error.line - 1] ?? '');
    throw new CommandError(`${file}:${error.line}:${error.column}: ${cause}${hint}`);
  }
}

/** Reads and checks headgate.toml. Every fault is reported at once. */
export function readConfig(file: string): Config {
  const { data, error } = configSchema.safeParse(readToml(file), { error: describe });
  if (error) {
    const faults = error.issues.map(({ path, message }) =>
      path.length > 0 ? `${file}: ${path.join('.')}: ${message}` : `${file}: ${message}`,
    );
    throw new CommandError(faults.join('\n'));
  }
  const apps = Object.entries(data.apps).map(([name, { module, config }]): [string, AppEntry] => [
    name,
    { name, config, module: resolve(dirname(file), module.replaceAll('\\', '/')) },
  ]);
  return { ...data, apps: new Map(apps) };
}
