import { dirname, resolve } from 'node:path';
import type { HomeLocation } from '../../apps/home/location.js';
import { CommandError } from '../errors.js';
import { readToml } from '../read-toml.js';
import { configFaults, type ConfigFile, type Limit } from './schema.js';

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
  elevation: home.elevation,
});

/** Reads and checks headgate.toml. Every fault is reported at once. */
export function readConfig(file: string): Config {
  const toml = readToml(file, '`headgate init` writes one');
  const faults = configFaults(toml);
  if (faults.length > 0) throw new CommandError(faults.map((fault) => `${file}: ${fault}`).join('\n'));
  const { apps = {}, ...tables } = toml as ConfigFile;
  const entries = Object.entries(apps).map(([name, { module, config = {} }]): [string, AppEntry] => [
    name,
    { name, config, module: resolve(dirname(file), module.replaceAll('\\', '/')) },
  ]);
  return { ...tables, apps: new Map(entries) };
}
