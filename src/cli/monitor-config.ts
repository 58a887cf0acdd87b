import { isLoopback, withoutBrackets } from '../monitor/http/access.js';
import type { Monitor, ServerOptions } from '../monitor/index.js';
import { isToken, serverRules, type WatchedBus } from '../monitor/options.js';
import { aBoolean, type Rule } from '../support/check.js';
import { messageOf } from '../support/message-of.js';
import { someText, tableFaults } from './config-table.js';
import { CommandError } from './errors.js';

const TOKEN_VARIABLE = 'HEADGATE_MONITOR_TOKEN';

/** The `[monitor]` table of headgate.toml. */
export interface MonitorConfig {
  host?: string;
  port?: number;
  database?: string | false;
  allowed_hosts?: string[];
  payloads?: boolean;
}

export const aDatabase: Rule = [
  "a file's path, or false for no store",
  (value) => value === false || someText[1](value),
];

export const monitorFaults = (table: unknown): string[] =>
  tableFaults<MonitorConfig>('monitor', table, {
    host: someText,
    port: serverRules.port,
    database: aDatabase,
    allowed_hosts: serverRules.allowedHosts,
    payloads: aBoolean,
  });

function tokenFor(host: string): string | undefined {
  const token = process.env[TOKEN_VARIABLE]?.trim() || undefined;
  if (token === undefined && !isLoopback(withoutBrackets(host))) {
    throw new CommandError(
      `[monitor] host '${host}' is not a loopback address, so it needs a token. Set ${TOKEN_VARIABLE}`,
    );
  }
  if (token !== undefined && !isToken(token))
    throw new CommandError(`${TOKEN_VARIABLE} must be ASCII, with no spaces`);
  return token;
}

/** Starts the monitor that a `[monitor]` table describes. */
export async function monitorFrom(
  bus: WatchedBus,
  { host = '127.0.0.1', port, allowed_hosts: allowedHosts, payloads }: MonitorConfig,
  parts: Pick<ServerOptions, 'store' | 'jobs' | 'apps' | 'configFile' | 'onWarning'> = {},
): Promise<Monitor> {
  const token = tokenFor(host);
  try {
    // Loaded here, since `replay` reads this table too.
    const { startMonitor } = await import('../monitor/index.js');
    return await startMonitor(bus, { host, port, token, allowedHosts, payloads, ...parts });
  } catch (cause) {
    throw new CommandError(`[monitor] ${messageOf(cause)}`, { cause });
  }
}
