import type { Observable, SchedulerLike, Subscription } from 'rxjs';
import type { Source } from './publishing/connect.js';
import type { HandlerContext, Publish } from './listening/context.js';
import type { AnyEvents, EventFor, EventInput, Pattern } from './events.js';
import type { ListenerOptions, ShutdownOptions } from './options.js';
import type { ShutdownResult } from './lifecycle/shutdown.js';
import type { Activity, BusStats, ListenerDetails, RunningHandler } from './stats.js';
import type { StreamItem, StreamOptions } from './listening/stream.js';

/** Returns nothing, a promise or an Observable. It holds a slot until that has ended. */
export type Handler<Events = AnyEvents, P extends string = string> = (
  event: EventFor<Events, P>,
  ctx: HandlerContext<Events>,
) => unknown;

/** An event bus. `Events` maps each topic to the type of its data. Every member may be destructured. */
export interface Bus<Events = AnyEvents> {
  /**
   * Adds a listener. In a pattern, `*` matches any run of characters. Unsubscribing cancels the
   * deliveries that wait, and lets running handlers finish.
   */
  readonly on: <P extends Pattern<Events>>(
    pattern: P,
    handler: Handler<Events, P>,
    options?: ListenerOptions<EventFor<Events, P>>,
  ) => Subscription;

  /**
   * Resolves when the event's deliveries have settled, or over a transport when the broker has it. A
   * failing handler does not reject it; a full backlog and a shutdown do.
   */
  readonly publish: Publish<Events>;

  /** Publishes a source's items in the background. Resolves when the source and its deliveries have ended. */
  readonly connect: (source: Source<EventInput<Events>>) => Promise<void>;

  /** The matching events, as they fan out. It takes no slot, is not counted, and cannot slow a publisher. */
  readonly observe: <P extends Pattern<Events>>(pattern: P) => Observable<EventFor<Events, P>>;

  /** A `queued` listener whose handler is the body of a `for await` loop. Leaving the loop unsubscribes. */
  readonly stream: <P extends Pattern<Events>>(
    pattern: P,
    options?: StreamOptions<EventFor<Events, P>>,
  ) => AsyncIterableIterator<StreamItem<EventFor<Events, P>, Events>>;

  /** Begins to consume from the transport. Without one it does nothing. */
  readonly start: () => Promise<void>;

  /** Resolves when nothing waits and nothing runs. Inside a handler it rejects. */
  readonly idle: () => Promise<void>;

  /** Refuses new outside work, drains, and at the timeout cancels the rest. A handler must not await it. */
  readonly shutdown: (options?: ShutdownOptions) => Promise<ShutdownResult>;

  readonly stats: () => BusStats;

  /** The listeners of `stats()`, each with its id and its options. */
  readonly listeners: () => ListenerDetails[];

  /** The handlers that hold slots, oldest first. */
  readonly running: () => RunningHandler[];

  /** One record for each settled delivery. It completes when the bus has shut down. */
  readonly activity$: Observable<Activity>;

  /** The clock behind every time that the bus reports. */
  readonly scheduler: SchedulerLike;
}
