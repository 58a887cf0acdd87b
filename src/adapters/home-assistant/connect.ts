import { filter, firstValueFrom } from 'rxjs';
import type { FeedStats } from '../../apps/home/feed.js';
import type { Home, HomeFeatures } from '../../apps/home/home.js';
import type { AnyEvents } from '../../bus/events.js';
import type { Bus } from '../../bus/index.js';
import type { HomeAssistantError } from './errors.js';
import { Link } from './link.js';
import { settingsFrom, type HomeAssistantOptions } from './options.js';
import { createRequests } from './requests.js';
import { isUsable } from './session.js';

export interface HomeAssistantStats extends FeedStats {
  connected: boolean;
  reconnects: number;
  /** Events and states that could not be read. */
  malformed: number;
}

/** A connection to Home Assistant. Every member may be destructured. */
export interface HomeAssistant extends Home, HomeFeatures {
  readonly setState: (...update: Parameters<HomeFeatures['setState']>) => Promise<void>;
  readonly stats: () => HomeAssistantStats;
  /** Resolves when the connection has ended for good: with the error if the token was revoked. */
  readonly closed: Promise<HomeAssistantError | undefined>;
  /** Call it after the bus has shut down, so that the handlers that drain can still call services. */
  readonly close: () => Promise<void>;
}

/**
 * Publishes a server's events on a bus, and keeps doing so through outages and restarts. Resolves when the
 * server is running and its states are in the cache.
 */
export async function connectHomeAssistant<Events = AnyEvents>(
  bus: Bus<Events>,
  options: HomeAssistantOptions,
): Promise<HomeAssistant> {
  const settings = settingsFrom(options);
  const link = new Link(bus as unknown as Bus, settings);
  const { signal } = options;
  const stop = (): void => link.close();
  if (signal?.aborted) stop();
  signal?.addEventListener('abort', stop);
  const closed = link.run().then((reason) => {
    signal?.removeEventListener('abort', stop);
    return reason.code === 'closed' ? undefined : reason;
  });
  await firstValueFrom(link.ready$.pipe(filter(isUsable)));

  const { cache, feed } = link.mirror;
  return {
    getState: cache.getState,
    getStates: cache.getStates,
    getLocation: () => link.location,
    ...createRequests(link, settings, bus.scheduler),
    stats: () => ({
      connected: !link.ready$.hasError && isUsable(link.ready$.value),
      reconnects: link.reconnects,
      malformed: link.malformed,
      ...feed.stats(),
    }),
    closed,
    async close() {
      stop();
      await closed;
    },
  };
}
