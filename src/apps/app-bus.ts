import type { SchedulerLike, Subscription } from 'rxjs';
import type { Publish } from '../bus/listening/context.js';
import type { AnyEvents, Topic } from '../bus/events.js';
import type { BusEvent, EventFor, Flow, HandlerContext, ListenerOptions, Pattern } from '../bus/index.js';
import type {
  EntityState,
  HomeEvents,
  RealStateChange,
  ServiceCallRecord,
  StateChange,
} from './home/state.js';
import type { SunEvent } from './jobs/calendars.js';

export type StateChangeEvent = BusEvent<StateChange>;
export type CallServiceEvent = BusEvent<ServiceCallRecord>;

/** Only a listener with `everyTransition` sees a removal, where `newState` is null. */
export type ChangeEvent<EveryTransition extends boolean = false> = BusEvent<
  true extends EveryTransition ? StateChange : RealStateChange
>;

/** The events of an app's own topics that a pattern receives, or else those of the home. */
export type AppEvent<Events, P extends string> = [EventFor<Events, P>] extends [never]
  ? EventFor<HomeEvents, P>
  : EventFor<Events, P>;

export interface JobRun {
  readonly name: string;
  /** When it was to run, on the bus's clock. */
  readonly dueTime: number;
}

export type JobEvent = BusEvent<JobRun>;

/** Every listener option of the bus. The name is required, and unique in its app. */
export interface AppListenerOptions<Event = BusEvent> extends Omit<ListenerOptions<Event>, 'app'> {
  name: string;
}

/** A value, a list of values of which any will do, or a test. */
export type Match<Value> = Value | readonly Value[] | ((value: Value, state: EntityState) => unknown);

export type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json };

export interface ChangeOptions<Wanted, EveryTransition extends boolean = boolean> extends AppListenerOptions<
  ChangeEvent<EveryTransition>
> {
  changedFrom?: Wanted | undefined;
  changedTo?: Wanted | undefined;
  /** In place of those two: fires once when this test has become true, however often the value then changes. */
  while?: Extract<Wanted, (...values: never[]) => unknown> | undefined;
  /** Fires only when the new value, or `while`, has held this long. Each entity is timed by itself. */
  forMs?: number | undefined;
  /** Also counts each entity's current value, or its first one, if that matches `changedTo` or `while`. */
  immediate?: boolean | undefined;
  /** Shows dropouts, first appearances and removals too, each as it was reported. */
  everyTransition?: EveryTransition | undefined;
}

export type StateChangeOptions<EveryTransition extends boolean = boolean> = ChangeOptions<
  Match<string>,
  EveryTransition
>;

/** A list holds alternatives, so a value that is itself a list goes inside another. */
export type AttributeChangeOptions<EveryTransition extends boolean = boolean> = ChangeOptions<
  Json | ((value: unknown, state: EntityState) => unknown),
  EveryTransition
>;

export type AppHandler<Event, Events = AnyEvents> = (event: Event, ctx: HandlerContext<Events>) => unknown;

/** Scheduling a name again replaces its job. */
export type JobOptions = AppListenerOptions<JobEvent>;

export interface RepeatingJobOptions extends JobOptions {
  /** A run that came due while the app was not running is made up if it is at most this late: 300,000. */
  graceMs?: number | undefined;
}

export interface SunJobOptions extends RepeatingJobOptions {
  /** Negative is before the event. */
  offsetMs?: number | undefined;
}

/** A job waits with no slot, and each run is a delivery. Unsubscribing cancels it. */
export type ScheduleJob<When, Events = AnyEvents, Options = JobOptions> = (
  when: When,
  handler: AppHandler<JobEvent, Events>,
  options: Options,
) => Subscription;

/** Resolves when the timer is stored. `data` must be JSON. The same name replaces a timer or a job. */
export type PublishAt<Events = AnyEvents> = <Name extends Topic<Events>>(
  date: Date,
  topic: Name,
  data: Events[Name],
  options: { name: string },
) => Promise<void>;

/** An entity id, a pattern in which `*` stands for any run of characters, or a list of them. */
export type Entities = string | readonly string[];

/** An app's view of the shared bus. Its listeners end with the app. Every member may be destructured. */
export interface AppBus<Events = AnyEvents> {
  /** Fires on a real change of state, judged against the entity's last known real state. */
  readonly onStateChange: <EveryTransition extends boolean = false>(
    entities: Entities,
    handler: AppHandler<ChangeEvent<NoInfer<EveryTransition>>, Events>,
    options: StateChangeOptions<EveryTransition>,
  ) => Subscription;

  /** Fires when an attribute's value changes. Lists and objects compare by value. */
  readonly onAttributeChange: <EveryTransition extends boolean = false>(
    entities: Entities,
    attribute: string,
    handler: AppHandler<ChangeEvent<NoInfer<EveryTransition>>, Events>,
    options: AttributeChangeOptions<EveryTransition>,
  ) => Subscription;

  /** Fires when anyone calls a service that matches a `'domain.service'` pattern. */
  readonly onCallService: (
    servicePattern: string,
    handler: AppHandler<CallServiceEvent, Events>,
    options: AppListenerOptions<CallServiceEvent>,
  ) => Subscription;

  readonly on: <P extends Pattern<Events> | Pattern<HomeEvents>>(
    topic: P | readonly P[],
    handler: AppHandler<AppEvent<Events, P>, Events>,
    options: AppListenerOptions<AppEvent<Events, P>>,
  ) => Subscription;

  /** Begins a flow, whose ending needs a `name`. */
  readonly from: <P extends Pattern<Events> | Pattern<HomeEvents>>(
    pattern: P | readonly P[],
  ) => Flow<AppEvent<Events, P>, Events, AppEvent<Events, P>>;

  /** Begins a flow of real changes of state, as `onStateChange` sees them. */
  readonly states: (entities: Entities) => Flow<ChangeEvent, Events, StateChangeEvent>;

  /** Runs once, after that many milliseconds. It outlasts a reload, and not a restart. */
  readonly runIn: ScheduleJob<number, Events>;
  /** Runs each time that many milliseconds have passed. It keeps its phase through reloads and restarts. */
  readonly runEvery: ScheduleJob<number, Events, RepeatingJobOptions>;
  /** Runs at a local time, such as `'07:30'`. */
  readonly runDaily: ScheduleJob<string, Events, RepeatingJobOptions>;
  /** Runs at the local times of a cron expression, such as `'30 7 * * MON-FRI'`. */
  readonly runCron: ScheduleJob<string, Events, RepeatingJobOptions>;
  /** Runs on each day that has the event. */
  readonly runAtSun: ScheduleJob<SunEvent, Events, SunJobOptions>;

  /**
   * Stores a timer that publishes an event, so that it outlasts a restart. It fires late if need be, and
   * again until a listener has handled the event.
   */
  readonly publishAt: PublishAt<Events>;
  /** Ends the job or the stored timer of that name, if there is one. Resolves when the store knows. */
  readonly cancel: (name: string) => Promise<void>;

  readonly publish: Publish<Events>;

  /** The bus's clock. Its `now()` is right in tests and replays too. */
  readonly scheduler: SchedulerLike;
}
