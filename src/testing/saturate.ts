import type { Unsubscribable } from 'rxjs';
import type { BusInternals } from '../bus/internals.js';

/**
 * Takes every slot of a bus, as other work would: the free ones now, and the rest in their turn. No
 * listener sees that work, and nothing counts it. Returns the function that gives the slots back.
 */
export function saturate({ semaphore }: BusInternals): () => void {
  let held = 0;
  const places: Unsubscribable[] = [];
  for (let slot = 0; slot < semaphore.slots; slot++) {
    if (semaphore.tryAcquire()) held++;
    else places.push(semaphore.queue.push({ start: () => held++ }));
  }
  return () => {
    for (const place of places.splice(0)) place.unsubscribe();
    for (; held > 0; held--) semaphore.release();
    semaphore.wake();
  };
}
