import { ADDRESS_RULE, socketUrl } from '../../adapters/home-assistant/options.js';
import { locationRules } from '../../apps/home/location.js';
import type { LogLevel } from '../../apps/logger.js';
import { aBoolean, milliseconds, oneOf, wholeNumber, type Rule, type Rules } from '../../support/check.js';
import { aTomlTable, isTable, someText, tableFaults } from '../config-table.js';
import { aDatabase, monitorFaults, type MonitorConfig } from '../monitor-config.js';
import { transportFaults, type TransportConfig } from '../transport-config.js';

/** TOML has no null. */
export type Limit = number | 'none';

interface LifecycleTable {
  max_concurrent_dispatches?: number;
  max_background_tasks?: Limit;
  max_backlog?: Limit;
  handler_timeout_ms?: Limit;
  stall_warning_ms?: Limit;
  shutdown_timeout_ms?: Limit;
  hook_timeout_ms?: number;
  ambient_context?: boolean;
  log_level?: LogLevel;
}

interface HomeAssistantTable {
  url: string;
  token_env?: string;
  call_timeout_ms?: number;
  heartbeat_ms?: number;
  wait_for_server?: boolean;
}

interface HomeTable {
  time_zone?: string;
  latitude?: number;
  longitude?: number;
  elevation?: number;
}

interface StorageTable {
  database?: string | false;
}

interface AppTable {
  module: string;
  config?: Record<string, unknown>;
}

/** headgate.toml, as it is written. */
export interface ConfigFile {
  lifecycle?: LifecycleTable;
  home_assistant?: HomeAssistantTable;
  home?: HomeTable;
  storage?: StorageTable;
  transport?: TransportConfig;
  monitor?: MonitorConfig;
  apps?: Record<string, AppTable>;
}

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;

const orNone = ([allowed, test]: Rule): Rule => [
  `${allowed}, or "none"`,
  (value) => value === 'none' || test(value),
];

const lifecycleRules: Rules<LifecycleTable> = {
  max_concurrent_dispatches: wholeNumber(1),
  max_background_tasks: orNone(wholeNumber(0)),
  max_backlog: orNone(wholeNumber(1)),
  handler_timeout_ms: orNone(milliseconds(1)),
  stall_warning_ms: orNone(milliseconds(1)),
  shutdown_timeout_ms: orNone(milliseconds(0)),
  hook_timeout_ms: milliseconds(1),
  ambient_context: aBoolean,
  log_level: oneOf(...LOG_LEVELS),
};

const homeAssistantRules: Rules<HomeAssistantTable> = {
  url: [`${ADDRESS_RULE}, such as "http://homeassistant.local:8123"`, (url) => !!socketUrl(url)],
  token_env: [
    'the name of an environment variable, not the token itself',
    (value) => typeof value === 'string' && /^[a-z_]\w{0,63}$/i.test(value),
  ],
  call_timeout_ms: milliseconds(1),
  heartbeat_ms: milliseconds(1),
  wait_for_server: aBoolean,
};

const homeAssistantFaults = (table: unknown): string[] =>
  tableFaults('home_assistant', table, homeAssistantRules, {
    required: ['url'],
    hint: (keys) =>
      keys.some((key) => key.includes('token'))
        ? '. The token comes from the environment variable that token_env names'
        : '',
  });

function homeFaults(table: Record<string, unknown>): string[] {
  const { timeZone, latitude, longitude, elevation } = locationRules;
  const required = 'latitude' in table || 'longitude' in table ? (['latitude', 'longitude'] as const) : [];
  return tableFaults<HomeTable>(
    'home',
    table,
    { time_zone: timeZone, latitude, longitude, elevation },
    { required },
  );
}

const appFaults = ([name, table]: [string, unknown]): string[] =>
  tableFaults<AppTable>(
    `apps.${name}`,
    table,
    { module: ['the path of a module, in quotes', someText[1]], config: aTomlTable },
    { required: ['module'], hint: () => `. The app's own settings go under [apps.${name}.config]` },
  );

const TABLES: Record<keyof ConfigFile, (table: Record<string, unknown>) => string[]> = {
  lifecycle: (table) => tableFaults('lifecycle', table, lifecycleRules),
  home_assistant: homeAssistantFaults,
  home: homeFaults,
  storage: (table) => tableFaults<StorageTable>('storage', table, { database: aDatabase }),
  transport: transportFaults,
  monitor: monitorFaults,
  apps: (table) => Object.entries(table).flatMap(appFaults),
};

export function configFaults(file: Record<string, unknown>): string[] {
  const tables = Object.entries(TABLES);
  const namesTwoFiles = [file.storage, file.monitor].every((table) => isTable(table) && 'database' in table);
  return [
    ...tableFaults('', file, Object.fromEntries(tables.map(([name]) => [name, aTomlTable]))),
    ...tables.flatMap(([name, faultsOf]) => (isTable(file[name]) ? faultsOf(file[name]) : [])),
    ...(namesTwoFiles ? ['monitor.database: leave it out, since storage.database names the file'] : []),
  ];
}
