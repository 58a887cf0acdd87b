import type { Subscription } from 'rxjs';
import type { Publish } from '../bus/listening/context.js';
import type { AnyEvents } from '../bus/events.js';
import type { BusEvent, EventFor, Handler, HandlerContext, ListenerOptions, Pattern } from '../bus/index.js';
import type { EntityState, ServiceCallRecord, StateChange } from './home/state.js';

export type StateChangeEvent = BusEvent<StateChange>;
export type CallServiceEvent = BusEvent<ServiceCallRecord>;

/** Every listener option of the bus. The name is required, and unique in its app. */
export interface AppListenerOptions<Event = BusEvent> extends Omit<ListenerOptions<Event>, 'app'> {
  name: string;
}

/** A value, a list of values of which any will do, or a test. */
export type Match<Value> = Value | readonly Value[] | ((value: Value, state: EntityState) => unknown);

type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json };

export interface ChangeOptions<Wanted> extends AppListenerOptions<StateChangeEvent> {
  changedFrom?: Wanted;
  changedTo?: Wanted;
  /** Fires only when the new value has been held this long. Each entity is timed by itself. */
  forMs?: number;
  /** Also runs once for each entity whose current value matches `changedTo`. */
  immediate?: boolean;
  /** Shows dropouts, first appearances and removals too, each as it was reported. */
  everyTransition?: boolean;
}

export type StateChangeOptions = ChangeOptions<Match<string>>;

/** A list holds alternatives, so a value that is itself a list goes inside another. */
export type AttributeChangeOptions = ChangeOptions<Json | ((value: unknown, state: EntityState) => unknown)>;

type AppHandler<Event, Events> = (event: Event, ctx: HandlerContext<Events>) => unknown;

/** An app's view of the shared bus. Its listeners end with the app. Every member may be destructured. */
export interface AppBus<Events = AnyEvents> {
  /** Fires on a real change of state, judged against the entity's last known real state. */
  readonly onStateChange: (
    entityPattern: string,
    handler: AppHandler<StateChangeEvent, Events>,
    options: StateChangeOptions,
  ) => Subscription;

  /** Fires when an attribute's value changes. Lists and objects compare by value. */
  readonly onAttributeChange: (
    entityPattern: string,
    attribute: string,
    handler: AppHandler<StateChangeEvent, Events>,
    options: AttributeChangeOptions,
  ) => Subscription;

  /** Fires when anyone calls a service that matches a `'domain.service'` pattern. */
  readonly onCallService: (
    servicePattern: string,
    handler: AppHandler<CallServiceEvent, Events>,
    options: AppListenerOptions<CallServiceEvent>,
  ) => Subscription;

  readonly on: <P extends Pattern<Events>>(
    topic: P,
    handler: Handler<Events, P>,
    options: AppListenerOptions<EventFor<Events, P>>,
  ) => Subscription;

  readonly publish: Publish<Events>;
}
