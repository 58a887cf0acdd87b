import type { SchedulerLike } from 'rxjs';
import type { BusWarning } from './errors.js';
import type { BusEvent } from './events.js';

/**
 * The bus's `transport` option. The transport brings its own machinery, so that a bundle without one
 * holds none of it.
 */
export interface BusTransport {
  readonly destination?: Destination | undefined;
  /** Called once, by `createBus`. */
  attach(host: TransportHost): TransportLink;
}

/** Where a transport's messages go. */
export interface Destination {
  /** The kind of broker, such as `kafka`. */
  readonly system: string;
  /** The stream, exchange or topic. */
  readonly name: string;
  readonly group?: string | undefined;
}

/** What the bus offers to its transport. */
export interface TransportHost {
  readonly scheduler: SchedulerLike;
  warn(warning: BusWarning): void;
}

/** What the bus asks of its transport. */
export interface TransportLink {
  /**
   * Resolves when the broker has confirmed the event, and counts toward the backlog until it settles.
   * Throws at once to refuse an event that can never be sent. Nobody awaits a background send, so the
   * link itself reports one that it rejects.
   */
  send(event: BusEvent, options: { background: boolean }): Promise<void>;
  /** Joins the group and begins to consume. */
  start(): Promise<void>;
  /** Shutdown has begun: take no more messages. Sends go on. */
  stop(): void;
  /**
   * The drain is over. If it timed out, the bus cancels what is left right after this call returns.
   * Rejects the sends that are still open, and resolves once the connection is closed. It never rejects.
   */
  close(): Promise<void>;
}
