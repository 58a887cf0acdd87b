import type { FailureRecord, ListenerKey } from '../adapters/sqlite/records.js';

/** A failure or a run, which names its listener in `listener`. */
interface OfListener {
  app: string | null;
  listener: string;
  occurrence?: number;
}

/** A listener's app, name and occurrence as one string. Unlike its id, that outlasts a reload and a restart. */
export const keyOf = ({ app, name, occurrence }: ListenerKey): string =>
  `${occurrence}:${app?.length ?? 0}:${app ?? ''}${name}`;

export const listenerOf = ({ app, listener, occurrence = 1 }: OfListener): ListenerKey => ({
  app,
  name: listener,
  occurrence,
});

export const listenerKeyOf = (item: OfListener): string => keyOf(listenerOf(item));

type Headline = Pick<FailureRecord, 'error_name' | 'error_message'>;

/** What failures have in common when they are counted as one group. */
export const groupKey = (listenerKey: string, { error_name, error_message }: Headline): string =>
  `${listenerKey.length}:${error_name.length}:${listenerKey}${error_name}${error_message}`;

export const groupKeyOf = (failure: FailureRecord): string => groupKey(listenerKeyOf(failure), failure);
