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
      event.extensions = {
        correlationid: cause?.extensions?.correlationid ?? (cause ?? event).id,
        ...(cause && { causationid: cause.id }),
        ...event.extensions,
      };
      return next();
    },
  };
}
