/** The event map of a bus that was given none: any topic, with unknown data. */
export type AnyEvents = Record<string, unknown>;

export interface BusEvent<Data = unknown, Name extends string = string> {
  readonly topic: Name;
  readonly data: Data;
  /** Unique to the event. A redelivery keeps it. */
  readonly id: string;
  /** When it was published, in milliseconds on the bus's scheduler. */
  readonly time: number;
  /** The CloudEvents `source` of an event that came from a broker. With `id`, it identifies the event. */
  readonly source?: string;
  /** What it was published with. Over a broker, a `queued` listener gets the events of one key in order. */
  readonly key?: string;
  /** The media type that the producer gave the data of an event that came from a broker. */
  readonly datacontenttype?: string;
  /** Metadata that travels with the event, such as a trace context. An interceptor sets it. */
  extensions?: Record<string, string>;
}

export type Topic<Events> = keyof Events & string;

/** The topics whose data is `void`. */
export type VoidTopic<Events> = {
  [Name in Topic<Events>]: [Events[Name]] extends [void]
    ? unknown extends Events[Name]
      ? never
      : Name
    : never;
}[Topic<Events>];

/** A topic of the event map, or any pattern with a `*`. */
export type Pattern<Events> = Topic<Events> | `${string}*${string}`;

/** The strings that a pattern matches. */
export type Glob<P extends string> = P extends `${infer Head}**${infer Tail}`
  ? Glob<`${Head}*${Tail}`>
  : P extends `${infer Head}*${infer Tail}`
    ? `${Head}${string}${Glob<Tail>}`
    : P;

/** A map's topic may itself be open, as `string` or `sensor.${string}` is. Then it matches if it overlaps. */
export type Matching<Events, Name, Matched extends string> =
  Name extends Topic<Events>
    ? Name extends Matched
      ? BusEvent<Events[Name], Name>
      : Matched extends Name
        ? BusEvent<Events[Name], Matched>
        : never
    : never;

/** The events that a pattern receives, as a union that `topic` narrows. */
export type EventFor<Events, P extends string> = Matching<Events, Topic<Events>, Glob<P>>;

export type Some<T> = T extends unknown ? true : never;

/** A member that a pattern has if it matches some topic of the event map, as every string and array has `length`. */
export type Verdict<Events, P extends string> = P extends unknown
  ? true extends Some<EventFor<Events, P>>
    ? 'length'
    : 'matches no declared topic'
  : never;

/**
 * A pattern, or an array of them, each of which matches a topic of the event map. The verdict is a key, and
 * not a branch, so that a function which is generic in its pattern can pass that on.
 */
export type Patterns<Events, P extends string> = (P | readonly P[]) & Record<Verdict<Events, P>, unknown>;

/** What an item of `bus.connect` or of an epic may say of its event, as the options of a publish do. */
export interface EventDetails {
  id?: string | undefined;
  source?: string | undefined;
  time?: number | undefined;
  key?: string | undefined;
  extensions?: Record<string, string> | undefined;
}

/** What `bus.connect` and an epic publish. A topic whose data is `void` needs none. */
export type EventInput<Events> = EventDetails &
  {
    [Name in Topic<Events>]: Name extends VoidTopic<Events>
      ? { topic: Name; data?: Events[Name] }
      : { topic: Name; data: Events[Name] };
  }[Topic<Events>];
