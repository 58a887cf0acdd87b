import { resolve } from 'node:path';
import type { Store } from '../adapters/sqlite/index.js';
import { isLoopback, withoutBrackets } from '../monitor/access.js';
import type { Monitor, ServerOptions } from '../monitor/index.js';
import { isToken, serverRules, type WatchedBus } from '../monitor/options.js';
import { aBoolean } from '../support/check.js';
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

export const monitorFaults = (table: unknown): string[] =>
  tableFaults<MonitorConfig>('monitor', table, {
    host: someText,
    port: serverRules.port,
    database: ["a file's path, or false for no store", (value) => value === false || someText[1](value)],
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

/** Starts the monitor that a `[monitor]` table describes. Its database is relative to `baseDir`. */
export async function monitorFrom(
  bus: WatchedBus,
  config: MonitorConfig,
  baseDir: string,
  onWarning?: ServerOptions['onWarning'],
): Promise<Monitor> {
  const {
    host = '127.0.0.1',
    port,
    database = 'headgate.db',
    allowed_hosts: allowedHosts,
    payloads,
  } = config;
  const token = tokenFor(host);
  let store: Store | undefined;
  try {
    // Loaded here, so that a command with no monitor pays for neither.
    const { startMonitor } = await import('../monitor/index.js');
    if (database) {
      const { openStore } = await import('../adapters/sqlite/index.js');
      store = await openStore(resolve(baseDir, database));
    }
    const { url, close } = await startMonitor(bus, {
      host,
      port,
      store,
      token,
      allowedHosts,
      payloads,
      onWarning,
    });
    return { url, close: () => close().finally(() => store?.close()) };
  } catch (cause) {
    await store?.close();
    throw new CommandError(`[monitor] ${messageOf(cause)}`, { cause });
  }
}
