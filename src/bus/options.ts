import { asyncScheduler, type SchedulerLike } from 'rxjs';
import { DEFAULT_TIMEOUT_MS } from '../engine/runner.js';
import { checkPipelineOptions, type PipelineOptions } from '../operators/steps/options.js';
import {
  aBoolean,
  aFunction,
  aName,
  anObject,
  aScheduler,
  aSignal,
  isObject,
  check,
  checkOptions,
  milliseconds,
  orNull,
  wholeNumber,
  withMethod,
  type Rule,
  type Rules,
} from '../support/check.js';
import type { BusWarning } from './errors.js';
import type { BusEvent } from './events.js';
import type { Interceptor } from './interceptor.js';
import type { BusTransport } from './transport-link.js';

/** Gets the error of a delivery that failed or timed out. */
export type ErrorHook<Event = BusEvent> = (
  error: unknown,
  source: {
    listener: string;
    app?: string;
    event: Event;
    /** The error broke a part of a flow's pipe, which is subscribed anew. */
    restarted?: boolean;
  },
) => unknown;

export interface BusOptions {
  /** Slots, shared by all listeners. The default is 50. */
  maxConcurrentDispatches?: number | undefined;
  /** Unfinished background publishes. The default is 1,000. With 0 all run inline; null is no ceiling. */
  maxBackgroundTasks?: number | null | undefined;
  /** Unsettled deliveries. The default is 100,000; null is no ceiling. */
  maxBacklog?: number | null | undefined;
  /** The default `timeoutMs` of listeners: 10 minutes, unless set. null is none. */
  handlerTimeoutMs?: number | null | undefined;
  /** How long deliveries may wait while nothing moves, before a warning. The default is 10 s; null is never. */
  stallWarningMs?: number | null | undefined;
  /** On Node, whether `bus.publish` knows which handler calls it. The default is true. */
  ambientContext?: boolean | undefined;
  /** For listeners with no `onError` of their own. The default prints an error once, and then how often it came. */
  onError?: ErrorHook | undefined;
  /** The default is `console.warn`. */
  onWarning?: ((warning: BusWarning) => unknown) | undefined;
  /** Sends events through a broker. Without one, the bus delivers in process. */
  transport?: BusTransport | undefined;
  /** Wraps each publish and each handler call, as tracing needs to. Of several, the first is outermost. */
  interceptor?: Partial<Interceptor> | readonly Partial<Interceptor>[] | undefined;
  /** Every timer and clock read. The default is `asyncScheduler`. */
  scheduler?: SchedulerLike | undefined;
}

/** `Value` is what the handler gets. That is the event, unless a flow's pipe has made something else of it. */
export interface ListenerOptions<Value = BusEvent, Event = Value> extends PipelineOptions<Value> {
  /** For stats, errors and warnings. The default is the handler's name, or else the pattern. */
  name?: string | undefined;
  /** The app that the listener belongs to, reported beside its name. */
  app?: string | undefined;
  /** Higher is reached first. The default is 0. */
  priority?: number | undefined;
  /** Aborting it unsubscribes. */
  signal?: AbortSignal | undefined;
  /** Runs the handler in the async context in which it was registered, not in its publisher's. */
  detached?: boolean | undefined;
  /** Over a broker: the name that the listener had before. It takes that one's place, and its waiting events. */
  formerly?: string | undefined;
  /** Over a broker: how often an event is tried before it is a dead letter. The default is the transport's. */
  maxDeliveries?: number | undefined;
  onError?: ErrorHook<Event> | undefined;
}

/** Lets a type guard in `where` narrow what the handler gets. */
export interface Narrowing<Value, Narrowed extends Value> {
  where?: ((value: Value) => value is Narrowed) | ((value: Value) => unknown) | undefined;
}

export interface PublishOptions {
  /** Returns at once while there is headroom, and otherwise runs inline. */
  background?: boolean | undefined;
  /** Becomes `event.key`. Over a broker, a `queued` listener gets the events of one key in order. */
  key?: string | undefined;
  /** The event's id everywhere, in place of one that the bus makes. */
  id?: string | undefined;
  /** The event's CloudEvents `source`. With `id`, it identifies the event. */
  source?: string | undefined;
  /** The event's time, in milliseconds. The default is now. */
  time?: number | undefined;
  /** Metadata that travels with the event. */
  extensions?: Record<string, string> | undefined;
  /** Aborting it cancels the event's deliveries in this process. */
  signal?: AbortSignal | undefined;
}

export interface ShutdownOptions {
  /** How long to drain before the rest is cancelled. The default is 30 s; null waits for all of it. */
  timeoutMs?: number | null | undefined;
}

/** The bus's options, checked and with defaults. No limit is `Infinity`. */
export interface Settings extends BusOptions {
  maxConcurrentDispatches: number;
  maxBackgroundTasks: number | null;
  maxBacklog: number;
  handlerTimeoutMs: number | null;
  stallWarningMs: number | null;
  scheduler: SchedulerLike;
}

const isInterceptor = (value: unknown): boolean =>
  isObject(value) &&
  !!(value.publish ?? value.handle) &&
  [value.publish, value.handle].every((method) => method === undefined || typeof method === 'function');

export function settingsFrom(options: BusOptions): Settings {
  checkOptions('createBus', options, {
    maxConcurrentDispatches: wholeNumber(1),
    maxBackgroundTasks: orNull(wholeNumber(0)),
    maxBacklog: orNull(wholeNumber(1)),
    handlerTimeoutMs: orNull(milliseconds(1)),
    stallWarningMs: orNull(milliseconds(1)),
    ambientContext: aBoolean,
    onError: aFunction,
    onWarning: aFunction,
    transport: withMethod('a Headgate transport', 'attach'),
    interceptor: [
      '{ publish, handle }, either of them, or an array of such',
      (value) => [value].flat().every(isInterceptor),
    ],
    scheduler: aScheduler,
  });
  const {
    maxConcurrentDispatches = 50,
    maxBackgroundTasks = 1000,
    maxBacklog = 100_000,
    handlerTimeoutMs = DEFAULT_TIMEOUT_MS,
    stallWarningMs = 10_000,
    scheduler = asyncScheduler,
  } = options;
  return {
    ...options,
    maxConcurrentDispatches,
    maxBackgroundTasks,
    maxBacklog: maxBacklog ?? Infinity,
    handlerTimeoutMs,
    stallWarningMs,
    scheduler,
  };
}

export function checkListenerOptions(
  call: string,
  options: ListenerOptions<never, never>,
  moreRules: Record<string, Rule> = {},
): void {
  checkPipelineOptions(call, options, {
    name: aName,
    app: aName,
    priority: ['a finite number', Number.isFinite],
    signal: aSignal,
    detached: aBoolean,
    formerly: aName,
    maxDeliveries: wholeNumber(1),
    onError: aFunction,
    ...moreRules,
  });
}

/** Checks a stream's options, and gives those of its listener. */
export function streamListenerOptions(given: ListenerOptions): ListenerOptions {
  // Before the spread, which would take a handler for an empty object.
  check('stream', 'options', given, anObject);
  const { mode = 'queued' } = given;
  const options: ListenerOptions = { ...given, mode };
  checkListenerOptions('stream', options);
  if (mode !== 'queued' || given.key || given.retry) {
    throw new TypeError('stream: mode, key and retry are not allowed, because a stream is one queued line');
  }
  return options;
}

/** Checks a pattern, or an array of them, and gives an array that is the caller's own. */
export function patternsFrom(call: string, pattern: string | readonly string[]): string[] {
  const patterns = [pattern].flat();
  check(call, 'pattern', pattern, [
    `${aName[0]}, or an array of them`,
    () => patterns.length > 0 && patterns.every(aName[1]),
  ]);
  return patterns;
}

export const publishRules: Rules<PublishOptions> = {
  background: aBoolean,
  key: aName,
  id: aName,
  source: [
    'a non-empty string with no lone surrogate',
    (value) => aName[1](value) && !/\p{Cs}/u.test(value as string),
  ],
  time: ['a time in milliseconds', (value) => typeof value === 'number' && Math.abs(value) <= 8.64e15],
  extensions: [
    'an object of strings',
    (value) =>
      isObject(value) &&
      !Array.isArray(value) &&
      Object.values(value).every((text) => typeof text === 'string'),
  ],
  signal: aSignal,
};
