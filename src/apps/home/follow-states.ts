import type { Bus } from '../../bus/index.js';
import { isObject } from '../../support/check.js';
import type { Home } from './home.js';
import { StateCache } from './state-cache.js';
import { STATE_CHANGED, type EntityState, type StateChange } from './state.js';

/** States for a process with no home of its own: what the events on its bus have told it so far. */
export function followStates(bus: Bus, starting: Iterable<EntityState> = []): Omit<Home, 'callService'> {
  const cache = new StateCache(starting);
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
  return { getState: cache.getState, getStates: cache.getStates };
}
