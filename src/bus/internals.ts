import type { Observable, Subscription } from 'rxjs';
import type { FairSemaphore } from '../engine/semaphore.js';
import type { BusWarning } from './errors.js';
import type { BusEvent } from './events.js';
import { INTERNALS } from './internals-key.js';
import type { Publisher } from './publishing/publisher.js';
import type { Receipt } from './publishing/publication.js';
import type { BusTransport } from './transport-link.js';

/** One call of a handler that has not ended. */
export interface RunningWork {
  /** The same for as long as the call lasts. */
  readonly token: object;
  readonly listener: { readonly id: number; readonly name: string };
  /** `Infinity` for none. */
  readonly timeoutMs: number;
  /** It has a publish or a `ctx.sleep` that has not returned. */
  readonly waitsOnBus: boolean;
  timeOut(): void;
}

/** All that apps, adapters, the test kit and the command line need of a bus, beyond what users get. */
export interface BusInternals {
  readonly state: 'open' | 'closing' | 'closed';
  readonly backlog: { readonly size: number; readonly limit: number; readonly full: boolean };
  readonly isIdle: boolean;
  /** For `bus/transport` alone, which is a part of the bus that is bundled only where it is used. */
  readonly publisher: Publisher;
  readonly semaphore: FairSemaphore;
  readonly transport: BusTransport | undefined;
  /** The token of the handler that the calling code runs within, where the platform can tell. */
  readonly caller: object | undefined;
  readonly workEnded$: Observable<unknown>;
  /** Emits when shutdown begins. */
  readonly closing$: Observable<unknown>;
  runningWork(): RunningWork[];
  warn(warning: BusWarning): void;
  /** Publishes in the background, as an outsider. A refusal is thrown at once. */
  offer(topic: string, data: unknown): Promise<Receipt>;
  /**
   * Takes a new event through the whole pipeline of the one listener that `subscription` stands for.
   * Nobody else sees it, and it is never refused. It does nothing once the listener or the bus has ended.
   * Otherwise it calls `onEnded` when the delivery has settled, or has come to nothing.
   */
  deliverTo(subscription: Subscription, topic: string, data: unknown, onEnded?: () => void): void;
  /** Makes the batches of a flow emit what they hold. Its windows run on. */
  endBatches(subscription: Subscription): void;
  /** Cancels a listener's deliveries that wait, also for a retry. The listener stays. */
  cancelWaiting(subscription: Subscription): void;
  /** Puts the running handlers of ended listeners with the same app and name under this one's mode and limits. */
  adoptRunning(subscription: Subscription): void;
  /** Unsubscribes, and also aborts the listener's running handlers, which are `cancelled`. */
  cancel(subscription: Subscription): void;
  /** Ends a shutdown's drain, as its timeout does. */
  abortDrain(): void;
}

export { INTERNALS };

export function internalsOf(bus: object): BusInternals {
  const internals = (bus as { [INTERNALS]?: BusInternals } | undefined)?.[INTERNALS];
  if (!internals) throw new TypeError('bus must be made by createBus');
  return internals;
}

/** `bus.observe`, for a tool that only looks on. It gives the bus no reason to take messages from a broker. */
export const watch = (bus: { observe: unknown }, pattern: string): Observable<BusEvent> =>
  (bus.observe as (pattern: string, passive: symbol) => Observable<BusEvent>)(pattern, INTERNALS);
