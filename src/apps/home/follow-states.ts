import { filter, merge } from 'rxjs';
import type { Bus } from '../../bus/index.js';
import { isObject } from '../../support/check.js';
import type { HomeFeatures } from './home.js';
import type { StateCache } from './state-cache.js';
import { CONNECTED, DISCONNECTED, STATE_CHANGED, SYNCED, type StateChange } from './state.js';

/** For a process with no home of its own: fills `cache` with what the events on its bus tell. */
export function followStates(bus: Bus, cache: StateCache): Pick<HomeFeatures, 'whenSynced'> {
  const times = new Map<string, number>();
  bus.observe(`${STATE_CHANGED}*`).subscribe(({ data, time }) => {
    if (!isObject(data) || typeof data.entityId !== 'string') return;
    // A broker may deliver an old change again.
    if (time < (times.get(data.entityId) ?? -Infinity)) return;
    const { newState = null } = data as Partial<StateChange>;
    if (newState) times.set(data.entityId, time);
    else times.delete(data.entityId);
    cache.update(data.entityId, newState);
  });

  let outage: Promise<void> | undefined;
  let endOutage: (() => void) | undefined;
  let connectedAt = -Infinity;
  bus.observe(DISCONNECTED).subscribe(({ time }) => {
    if (time >= connectedAt) outage ??= new Promise((resolve) => (endOutage = resolve));
  });
  // A recording of format 1 has no `hass.synced`. There a `hass.connected` with no data follows the changes.
  const recordedReturn$ = bus
    .observe(CONNECTED)
    .pipe(filter(({ data }) => !isObject(data) || !('restarted' in data)));
  merge(bus.observe(SYNCED), recordedReturn$).subscribe(({ time }) => {
    connectedAt = Math.max(connectedAt, time);
    outage = undefined;
    endOutage?.();
  });
  return { whenSynced: () => outage };
}
