import { setTimeout as sleep } from 'node:timers/promises';
import { checkCall, monitorRules, type MonitorOptions, type WatchedBus } from './options.js';
import { createRoutes } from './http/routes.js';
import { Watcher } from './collect/watcher.js';

/** A disk that hangs must not take the page with it. */
const STORE_PATIENCE_MS = 5000;

export interface MonitorHandler {
  /** Answers a request for the page, the API or the metrics. */
  readonly fetch: (request: Request) => Promise<Response>;
  /** Stops watching, ends the feeds, and makes a last write to the store. */
  readonly close: () => Promise<void>;
}

/**
 * Watches a bus, and gives the monitor as a fetch handler to mount in a server of your own. It cannot know
 * who can reach that server, so give it a `token` or put it behind your own sign-in.
 *
 * @example
 * const monitor = createMonitor(bus, { basePath: '/monitor', token });
 * app.all('/monitor/*', (c) => monitor.fetch(c.req.raw));
 */
export function createMonitor(bus: WatchedBus, options: MonitorOptions = {}): MonitorHandler {
  checkCall('createMonitor', bus, options, monitorRules);
  const watcher = new Watcher(bus, options);
  const routes = createRoutes(watcher, options);
  const started = Promise.race([watcher.flush(), sleep(STORE_PATIENCE_MS, undefined, { ref: false })]);
  return {
    async fetch(request) {
      // So that the first answers hold the stored failures, and the truth about the store.
      await started;
      return routes.fetch(request);
    },
    close: () => watcher.close(),
  };
}
