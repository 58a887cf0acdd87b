import type { BusEvent } from '../events.js';
import type { Interceptor } from '../interceptor.js';

/**
 * An interceptor that links each event to those before it. `causationid` is the id of the event whose handler
 * published it, and `correlationid` that of the first in the chain. A value that the publisher gave is kept.
 *
 * @example
 * const bus = createBus({ interceptor: [correlation(), tracing()] });
 */
export function correlation(): Partial<Interceptor> {
  return {
    publish(event, next, { cause } = {}) {
      correlate(event, cause);
      return next();
    },
    handle(event, _listener, next) {
      // An event that passed no publish, as a row of an outbox does, begins a chain here.
      if (!event.extensions?.correlationid) correlate(event, undefined);
      return next();
    },
  };
}

/** Puts an event in the chain of its cause, or at the start of one. */
export function correlate(event: Pick<BusEvent, 'id' | 'extensions'>, cause: BusEvent | undefined): void {
  event.extensions = {
    correlationid: cause?.extensions?.correlationid ?? (cause ?? event).id,
    ...(cause && { causationid: cause.id }),
    ...event.extensions,
  };
}
