import { createBus } from 'headgate';

interface Events {
  'search.typed': string;
  'draft.edited': string;
  'price.ticked': number;
}

/** Two slots, so that a search and a save together saturate it. */
export const bus = createBus<Events>({ maxConcurrentDispatches: 2 });
