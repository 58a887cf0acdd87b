import { useMemo, useSyncExternalStore } from 'react';
import type { Bus } from '../../bus/bus.js';
import type { BusEvent, EventFor, Pattern, Patterns } from '../../bus/events.js';

const nothingYet = (): undefined => undefined;

/**
 * The data of the latest matching event since the component mounted, or `initial` before there is one.
 * It observes, so it takes no slot and sees every event, even while the bus is saturated.
 *
 * @example
 * const price = useLatest(bus, 'price', 0);
 */
export function useLatest<Events, P extends Pattern<Events>, Initial = undefined>(
  bus: Bus<Events>,
  pattern: P & Patterns<Events, P>,
  initial?: Initial,
): EventFor<Events, P>['data'] | Initial {
  const store = useMemo(() => {
    let latest: BusEvent | undefined;
    return {
      read: (): BusEvent | undefined => latest,
      subscribe: (changed: () => void): (() => void) => {
        const subscription = bus.observe<P>(pattern).subscribe((event) => {
          latest = event as BusEvent;
          changed();
        });
        return () => subscription.unsubscribe();
      },
    };
  }, [bus, pattern]);
  const event = useSyncExternalStore(store.subscribe, store.read, nothingYet);
  return (event ? event.data : initial) as EventFor<Events, P>['data'] | Initial;
}
