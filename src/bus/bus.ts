import type { Observable, SchedulerLike, Subscription } from 'rxjs';
import type { ConnectOptions, Source } from './publishing/connect.js';
import type { HandlerContext, Publish } from './listening/context.js';
import type { AnyEvents, EventFor, EventInput, Pattern, Patterns } from './events.js';
import type { Flow } from './flow/flow.js';
import type { ListenerOptions, Narrowing, ShutdownOptions } from './options.js';
import type { ShutdownResult } from './lifecycle/shutdown.js';
import type { Activity, BusStats, ListenerDetails, RunningHandler } from './stats.js';
import type { StreamItem, StreamOptions } from './listening/stream.js';

/** Returns nothing, a promise, an Observable or an async generator object. It holds a slot until that has ended. */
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
  readonly on: <P extends Pattern<Events>, Narrowed extends EventFor<Events, P> = EventFor<Events, P>>(
    pattern: Patterns<Events, P>,
    // To a generic wrapper of the handler `Narrowed` is still `never`, and it must infer the event all the same.
    handler: (
      event: NoInfer<[Narrowed] extends [never] ? EventFor<Events, P> : Narrowed>,
      ctx: HandlerContext<Events>,
    ) => unknown,
    options?: ListenerOptions<EventFor<Events, P>> & Narrowing<EventFor<Events, P>, Narrowed>,
  ) => Subscription;

  /** The matching events, as the start of a listener with operators of its own. One that matches two patterns comes once. */
  readonly from: <P extends Pattern<Events>>(
    pattern: Patterns<Events, P>,
  ) => Flow<EventFor<Events, P>, Events, EventFor<Events, P>>;

  /**
   * Resolves when the event's deliveries have settled, or over a transport when the broker has it. A
   * failing handler does not reject it; a full backlog and a shutdown do.
   */
  readonly publish: Publish<Events>;

  /** Publishes a source's items in the background. Resolves when the source and its deliveries have ended. */
  readonly connect: (source: Source<EventInput<Events>>, options?: ConnectOptions | number) => Promise<void>;

  /** The matching events, as they fan out. It takes no slot, is not counted, and cannot slow a publisher. */
  readonly observe: <P extends Pattern<Events>>(
    pattern: Patterns<Events, P>,
  ) => Observable<EventFor<Events, P>>;

  /** A `queued` listener whose handler is the body of a `for await` loop. Leaving the loop unsubscribes. */
  readonly stream: <P extends Pattern<Events>>(
    pattern: Patterns<Events, P>,
    options?: StreamOptions<EventFor<Events, P>>,
  ) => AsyncIterableIterator<StreamItem<EventFor<Events, P>, Events>>;

  /** Begins to consume from the transport. Without one it does nothing. */
  readonly start: () => Promise<void>;

  /** Changes the number of shared slots. Raising it starts waiters at once; lowering it lets running handlers finish. */
  readonly setSlots: (slots: number) => void;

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
