import type { BusOptions, BusWarning } from 'headgate';
import { createMonitor, type MonitorOptions } from 'headgate/monitor';
import { onTestFinished, vi } from 'vitest';
import { rig } from '../support/core.js';

/** A bus on a virtual clock, and a monitor whose intervals end only at `tick`. */
export function monitored(
  busOptions: BusOptions = {},
  options: MonitorOptions = {},
  alsoFaked: ('setTimeout' | 'clearTimeout' | 'performance')[] = [],
) {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', ...alsoFaked] });
  const parts = rig({ stallWarningMs: null, ...busOptions });
  const storeWarnings: BusWarning[] = [];
  const monitor = createMonitor(parts.bus, {
    onWarning: (warning) => storeWarnings.push(warning),
    ...options,
  });
  onTestFinished(async () => {
    await monitor.close();
    vi.useRealTimers();
  });

  const request = (path: string, init?: RequestInit) =>
    monitor.fetch(new Request(`http://localhost${path}`, init));
  return {
    ...parts,
    monitor,
    storeWarnings,
    request,
    get: async (path: string): Promise<any> => (await request(path)).json(),
    tick: async () => {
      await parts.advance(1000);
      vi.advanceTimersByTime(1000);
      await parts.advance(0);
    },
    openFeed: async () => {
      const reader = (await request('/api/feed')).body!.getReader();
      return {
        cancel: () => reader.cancel(),
        async read() {
          const { value } = await reader.read();
          return value && JSON.parse(new TextDecoder().decode(value).replace('data: ', ''));
        },
      };
    },
  };
}

export const fail = (message: string) => () => {
  throw new Error(message);
};
