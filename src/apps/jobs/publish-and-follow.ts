import { filter, firstValueFrom, ReplaySubject, take, toArray } from 'rxjs';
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

/** Publishes an event, and waits for all its deliveries: also for those that a receipt only counts as deferred. */
export async function publishAndFollow(bus: Bus, { topic, data, id, time }: BusEvent): Promise<Fate> {
  const settled$ = new ReplaySubject<Activity>();
  const following = bus.activity$.pipe(filter(({ eventId }) => eventId === id)).subscribe(settled$);
  try {
    const { outcomes } = await bus.publish(topic, data, { id, time });
    if (internalsOf(bus).transport) return 'handled';
    const count = Object.values(outcomes).reduce((sum, each) => sum + each, 0);
    const settled = await firstValueFrom(settled$.pipe(take(count), toArray()));
    const faults = settled.filter((each) => !isChoice(each));
    if (settled.length < count || faults.some(({ error }) => !(error instanceof PermanentError)))
      return 'failed';
    if (faults.length > 0) return 'hopeless';
    return settled.some(({ outcome }) => outcome === 'handled') ? 'handled' : 'unheard';
  } finally {
    following.unsubscribe();
  }
}
