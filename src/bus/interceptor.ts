import type { ListenContext } from '../engine/context.js';
import type { BusEvent } from './events.js';
import type { Receipt } from './publishing/publication.js';
import type { ListenerIdentity } from './stats.js';
import type { Destination } from './transport-link.js';

/** What the bus knows of a call, beyond its event. */
export interface InterceptorDetails {
  /** For a publish: the event whose handler makes it. For a batch, that is its first. */
  readonly cause?: BusEvent | undefined;
  /** For a publish: the signal that cancels its deliveries. */
  readonly signal?: AbortSignal | undefined;
  /** For a handler: the events behind its value, which are several for a batch. */
  readonly events?: readonly BusEvent[] | undefined;
  /** Where the bus's transport sends events, if it has one. */
  readonly destination?: Destination | undefined;
}

/**
 * Wraps the two ends of a delivery. Each method must call `next` once, before it returns, and give
 * back its result or the equal of it.
 */
export interface Interceptor {
  /** Runs in the publisher's context, and may set `event.extensions`. If the bus refuses, `next` throws. */
  publish(event: BusEvent, next: () => Promise<Receipt>, details?: InterceptorDetails): Promise<Receipt>;
  /**
   * Runs for each call of a handler, and for a batch gets its first event. `next` returns what the handler
   * does, and throws what it throws. A timeout or a cancellation shows on `ctx.signal`.
   */
  handle(
    event: BusEvent,
    listener: ListenerIdentity,
    next: () => unknown,
    ctx: ListenContext,
    details?: InterceptorDetails,
  ): unknown;
}

/** Makes one of several. The first is outermost. */
export function compose(interceptors: readonly Partial<Interceptor>[]): Interceptor {
  return {
    publish: (event, next, details) =>
      interceptors.reduceRight(
        (inner, one) => () => (one.publish ? one.publish(event, inner, details) : inner()),
        next,
      )(),
    handle: (event, listener, next, ctx, details) =>
      interceptors.reduceRight(
        (inner, one) => () => (one.handle ? one.handle(event, listener, inner, ctx, details) : inner()),
        next,
      )(),
  };
}
