import { useEffect, useInsertionEffect, useRef } from 'react';
import type { Bus, Handler } from '../../bus/bus.js';
import type { EventFor, Pattern } from '../../bus/events.js';
import { internalsOf } from '../../bus/internals.js';
import { checkListenerOptions, type ListenerOptions } from '../../bus/options.js';
import { aHandler, check } from '../../support/check.js';

/** The same text for options that make the same listener. Of a function, only its presence matters. */
function fingerprint({ signal: _signal, ...options }: ListenerOptions<never>): string {
  return JSON.stringify(options, (_name, value: unknown) => (typeof value === 'function' ? true : value));
}

/**
 * Listens for as long as the component is mounted. Unmounting also aborts the running handlers.
 *
 * The handler, `where`, `key` and `onError` are always those of the latest render, so they need no
 * `useCallback`. A change to the bus, the pattern or any other option replaces the listener.
 *
 * @example
 * useListener(bus, 'query', ({ data }, { signal }) => search(data, signal), { mode: 'restart' });
 */
export function useListener<Events, P extends Pattern<Events>>(
  bus: Bus<Events>,
  pattern: P,
  handler: Handler<Events, P>,
  options: ListenerOptions<EventFor<Events, P>> = {},
): void {
  check('useListener', 'handler', handler, aHandler);
  checkListenerOptions('useListener', options);
  const latest = useRef({ handler, options });
  // Before every other effect, so that one which publishes meets this render's closures.
  useInsertionEffect(() => {
    latest.current = { handler, options };
  });

  useEffect(() => {
    const internals = internalsOf(bus as unknown as Bus);
    const { name = latest.current.handler.name || pattern, ...given } = latest.current.options;
    const subscription = bus.on(pattern, (event, ctx) => latest.current.handler(event, ctx), {
      ...given,
      name,
      where: given.where && ((event) => (latest.current.options.where ?? given.where)?.(event)),
      key: given.key && ((event) => (latest.current.options.key ?? given.key)?.(event)),
      onError: given.onError && ((...args) => (latest.current.options.onError ?? given.onError)?.(...args)),
    });
    return () => internals.cancel(subscription);
  }, [bus, pattern, fingerprint(options), options.signal]);
}
