import type { ListenContext } from '../operators/context.js';
import type { BusEvent } from './events.js';
import type { Receipt } from './publishing/publication.js';
import type { ListenerIdentity } from './stats.js';

/**
 * Wraps the two ends of a delivery. Each method must call `next` once, before it returns, and give
 * back its result or the equal of it.
 */
export interface Interceptor {
  /** Runs in the publisher's context, and may set `event.extensions`. If the bus refuses, `next` throws. */
  publish(event: BusEvent, next: () => Promise<Receipt>): Promise<Receipt>;
  /**
   * Runs for each call of a handler. `next` returns what the handler does, and throws what it throws.
   * A timeout or a cancellation shows on `ctx.signal`.
   */
  handle(event: BusEvent, listener: ListenerIdentity, next: () => unknown, ctx: ListenContext): unknown;
}
