import { resolve } from 'node:path';
import { z } from 'zod';
import type { Store } from '../adapters/sqlite/index.js';
import { isLoopback, withoutBrackets } from '../monitor/access.js';
import type { Monitor, ServerOptions } from '../monitor/index.js';
import { HOST_NAME, isToken, type WatchedBus } from '../monitor/options.js';
import { messageOf } from '../support/message-of.js';
import { CommandError } from './errors.js';

const TOKEN_VARIABLE = 'HEADGATE_MONITOR_TOKEN';

/** The `[monitor]` table of headgate.toml. */
export const monitorSchema = z.strictObject({
  host: z.string().min(1).default('127.0.0.1'),
  port: z.int().min(0).max(65_535).optional(),
  database: z
    .union([z.string().min(1), z.literal(false)], { error: "must be a file's path, or false for no store" })
    .default('headgate.db'),
  allowed_hosts: z
    .array(z.string().regex(HOST_NAME, 'must be a host name, with no scheme or port'))
    .optional(),
  payloads: z.boolean().optional(),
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
  config: z.output<typeof monitorSchema>,
  baseDir: string,
  onWarning?: ServerOptions['onWarning'],
): Promise<Monitor> {
  const { host, port, database, allowed_hosts: allowedHosts, payloads } = config;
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
