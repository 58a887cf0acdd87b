import { filter, firstValueFrom, startWith } from 'rxjs';
import { PermanentError, type Activity, type Bus, type BusEvent } from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';

/**
 * - `handled`: a listener has handled it and none has failed or lost it, or a broker has it.
 * - `hopeless`: a `PermanentError` is all that stands in the way of that.
 * - `unheard`: no listener took it.
 */
export type Fate = 'handled' | 'hopeless' | 'unheard' | 'failed';

const isChoice = ({ outcome }: Activity): boolean =>
  outcome === 'handled' || outcome === 'suppressed' || outcome === 'debounced' || outcome === 'throttled';

const isMendable = (activity: Activity): boolean =>
  !isChoice(activity) && !(activity.error instanceof PermanentError);

/**
 * Publishes an event, and waits for its deliveries: also for those that a receipt only counts as deferred. The first
 * failure ends the wait, since another listener may keep the event in a buffer for hours.
 */
export async function publishAndFollow(bus: Bus, { topic, data, id, time }: BusEvent): Promise<Fate> {
  const settled: Activity[] = [];
  const settled$ = bus.activity$.pipe(filter(({ eventId }) => eventId === id));
  const following = settled$.subscribe((activity) => settled.push(activity));
  try {
    const { outcomes } = await bus.publish(topic, data, { id, time });
    if (internalsOf(bus).transport) return 'handled';
    const count = Object.values(outcomes).reduce((sum, each) => sum + each, 0);
    const isKnown = (): boolean => settled.length >= count || settled.some(isMendable);
    await firstValueFrom(settled$.pipe(startWith(undefined), filter(isKnown)), { defaultValue: undefined });
    if (settled.length < count || settled.some(isMendable)) return 'failed';
    if (!settled.every(isChoice)) return 'hopeless';
    return settled.some(({ outcome }) => outcome === 'handled') ? 'handled' : 'unheard';
  } finally {
    following.unsubscribe();
  }
}
