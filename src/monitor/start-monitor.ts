import { once } from 'node:events';
import { createServer } from 'node:http';
import { isIP, type AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { isLoopback, withoutBrackets } from './http/access.js';
import { createMonitor } from './create-monitor.js';
import { checkCall, HOST_NAME, serverRules, type ServerOptions, type WatchedBus } from './options.js';

export interface Monitor {
  /** Such as `http://127.0.0.1:7468`. */
  readonly url: string;
  /** Stops the server, and makes a last write to the store. It is idempotent. */
  readonly close: () => Promise<void>;
}

/**
 * Watches a bus, and serves the page, the API and the metrics.
 *
 * @example
 * const { url } = await startMonitor(bus);
 */
export async function startMonitor(bus: WatchedBus, options: ServerOptions = {}): Promise<Monitor> {
  checkCall('startMonitor', bus, options, serverRules);
  const { host: given = '127.0.0.1', port = 7468, allowedHosts = [], ...rest } = options;
  const host = withoutBrackets(given);
  if (!isIP(host) && !HOST_NAME.test(host)) {
    throw new TypeError(
      `startMonitor: host must be an address or a name, with no scheme or port; got '${given}'`,
    );
  }
  if (!isLoopback(host) && options.token === undefined) {
    throw new TypeError(`startMonitor: host '${host}' is not a loopback address, so it needs a token`);
  }

  // The port comes first: if it is taken, the store may be that of the monitor which has it.
  const server = createServer();
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const reason =
      code === 'EADDRINUSE' ? 'the port is in use. Choose another, or 0 for any free one' : message;
    throw new Error(`The monitor cannot listen on ${host}, port ${port}: ${reason}`, { cause });
  }

  const monitor = createMonitor(bus, {
    ...rest,
    allowedHosts: isIP(host) ? allowedHosts : [...allowedHosts, host],
  });
  // By default the adapter would replace the process's own Request and Response.
  const listener = getRequestListener(monitor.fetch, { overrideGlobalObjects: false });
  server.on('request', (request, response) => void listener(request, response));

  async function stop(): Promise<void> {
    const closed = once(server.close(), 'close');
    server.closeAllConnections();
    await Promise.all([closed, monitor.close()]);
  }

  // "Every address" is not one that a browser can go to.
  const shown = host === '0.0.0.0' ? '127.0.0.1' : host === '::' ? '::1' : host;
  let stopped: Promise<void> | undefined;
  return {
    url: `http://${isIP(shown) === 6 ? `[${shown}]` : shown}:${(server.address() as AddressInfo).port}`,
    close: () => (stopped ??= stop()),
  };
}
