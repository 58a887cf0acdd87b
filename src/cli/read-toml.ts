import { readFileSync, statSync } from 'node:fs';
import { parse, TomlError } from 'smol-toml';
import { messageOf } from '../support/message-of.js';
import { CommandError } from './errors.js';
import { decodeFile } from './text.js';

const MAX_BYTES = 2 ** 20;

/** The parser tells what it expected, which is little help with a character that looks right. */
function syntaxHint(cause: string, line: string): string {
  if (line.includes('\r')) return '. Its lines end with CR alone: save it with LF or CRLF';
  if (/escape|unicode/i.test(cause)) return ". Write a path with / or in 'single quotes'";
  if (/[“”„‘’]/.test(line)) return '. The line has curly quotes: use straight ones';
  return /[^\S\t ]/.test(line) ? '. The line has a no-break or other special space: use a plain one' : '';
}

function readText(file: string, ifMissing: string): string {
  try {
    if (statSync(file).size > MAX_BYTES) throw new CommandError(`${file} is over 1 MB`);
    // So that a string of several lines is the same whichever editor saved it.
    return decodeFile(file, readFileSync(file)).replaceAll('\r\n', '\n');
  } catch (error) {
    if (error instanceof CommandError) throw error;
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    const cause = missing ? `there is no such file. ${ifMissing}` : messageOf(error);
    throw new CommandError(`${file} cannot be read: ${cause}`);
  }
}

/** `ifMissing` tells the user what to do when there is no such file. */
export function readToml(file: string, ifMissing: string): Record<string, unknown> {
  const text = readText(file, ifMissing);
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // Its message goes on to quote the lines around the fault, which may hold a password.
    const cause = error.message.split('\n')[0]!;
    const hint = syntaxHint(cause, text.split('\n')[error.line - 1] ?? '');
    throw new CommandError(`${file}:${error.line}:${error.column}: ${cause}${hint}`);
  }
}
