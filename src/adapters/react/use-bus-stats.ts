import { useMemo, useSyncExternalStore } from 'react';
import { timer } from 'rxjs';
import type { Bus } from '../../bus/bus.js';
import type { BusStats } from '../../bus/stats.js';
import { checkOptions, milliseconds } from '../../support/check.js';

export interface UseBusStatsOptions {
  /** How often to read the stats. The default is 250. */
  intervalMs?: number | undefined;
}

/** What a server and the hydrating client can agree on, though each has its own bus. */
const untouched = ({ slots }: BusStats): BusStats => ({
  slots,
  inFlight: 0,
  waiting: 0,
  saturations: 0,
  backlog: 0,
  backgroundTasks: 0,
  inlineFallbacks: 0,
  refused: 0,
  outcomes: {},
  listeners: [],
});

/**
 * `bus.stats()`, read at an interval, so that a busy bus costs no more renders than a quiet one. The
 * component renders only when a figure has changed.
 */
export function useBusStats<Events>(bus: Bus<Events>, options: UseBusStatsOptions = {}): BusStats {
  checkOptions('useBusStats', options, { intervalMs: milliseconds(1) });
  const { intervalMs = 250 } = options;
  const store = useMemo(() => {
    let stats = bus.stats();
    const onServer = untouched(stats);
    return {
      read: (): BusStats => stats,
      readOnServer: (): BusStats => onServer,
      subscribe: (changed: () => void): (() => void) => {
        const readings = timer(0, intervalMs, bus.scheduler).subscribe(() => {
          const next = bus.stats();
          if (JSON.stringify(next) === JSON.stringify(stats)) return;
          stats = next;
          changed();
        });
        return () => readings.unsubscribe();
      },
    };
  }, [bus, intervalMs]);
  return useSyncExternalStore(store.subscribe, store.read, store.readOnServer);
}
