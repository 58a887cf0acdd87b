import { readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parse, TomlError } from 'smol-toml';
import type { HomeLocation } from '../../apps/home/location.js';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { decodeFile } from '../text.js';
import { configFaults, type ConfigFile, type Limit } from './schema.js';

const MAX_BYTES = 2 ** 20;

export interface AppEntry {
  readonly name: string;
  /** An absolute path. */
  readonly module: string;
  readonly config: Record<string, unknown>;
}

export interface Config extends Omit<ConfigFile, 'apps'> {
  readonly apps: Map<string, AppEntry>;
}

/** A limit as the bus takes it. */
export const limitFrom = (limit: Limit | undefined): number | null | undefined =>
  limit === 'none' ? null : limit;

export const locationFrom = ({ home = {} }: Config): HomeLocation => ({
  timeZone: home.time_zone,
  latitude: home.latitude,
  longitude: home.longitude,
});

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

function readToml(file: string): Record<string, unknown> {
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
  const toml = readToml(file);
  const faults = configFaults(toml);
  if (faults.length > 0) throw new CommandError(faults.map((fault) => `${file}: ${fault}`).join('\n'));
  const { apps = {}, ...tables } = toml as ConfigFile;
  const entries = Object.entries(apps).map(([name, { module, config = {} }]): [string, AppEntry] => [
    name,
    { name, config, module: resolve(dirname(file), module.replaceAll('\\', '/')) },
  ]);
  return { ...tables, apps: new Map(entries) };
}
