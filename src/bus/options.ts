import { asyncScheduler, type SchedulerLike } from 'rxjs';
import { DEFAULT_TIMEOUT_MS } from '../operators/listener-scope.js';
import { checkPipelineOptions, type PipelineOptions } from '../operators/pipeline-options.js';
import {
  aBoolean,
  aFunction,
  aName,
  anObject,
  check,
  checkOptions,
  milliseconds,
  orNull,
  wholeNumber,
  withMethod,
  type Rule,
  type Rules,
} from '../support/check.js';
import { aScheduler } from '../operators/windows.js';
import type { BusWarning } from './errors.js';
import type { BusEvent } from './events.js';
import type { Interceptor } from './interceptor.js';
import type { BusTransport } from './transport-link.js';

/** Gets the error of a delivery that failed or timed out. */
export type ErrorHook<Event = BusEvent> = (
  error: unknown,
  source: { listener: string; app?: string; event: Event },
) => unknown;

export interface BusOptions {
  /** Slots, shared by all listeners. The default is 50. */
  maxConcurrentDispatches?: number;
  /** Unfinished background publishes. The default is 1,000. With 0 all run inline; null is no ceiling. */
  maxBackgroundTasks?: number | null;
  /** Unsettled deliveries. The default is 100,000; null is no ceiling. */
  maxBacklog?: number | null;
  /** The default `timeoutMs` of listeners: 10 minutes, unless set. null is none. */
  handlerTimeoutMs?: number | null;
  /** How long deliveries may wait while nothing moves, before a warning. The default is 10 s; null is never. */
  stallWarningMs?: number | null;
  /** On Node, whether `bus.publish` knows which handler calls it. The default is true. */
  ambientContext?: boolean;
  /** For listeners with no `onError` of their own. The default is `console.error`. */
  onError?: ErrorHook;
  /** The default is `console.warn`. */
  onWarning?: (warning: BusWarning) => unknown;
  /** Sends events through a broker. Without one, the bus delivers in process. */
  transport?: BusTransport;
  /** Wraps each publish and each handler call, as tracing needs to. */
  interceptor?: Interceptor;
  /** Every timer and clock read. The default is `asyncScheduler`. */
  scheduler?: SchedulerLike;
}

export interface ListenerOptions<Event = BusEvent> extends PipelineOptions<Event> {
  /** For stats, errors and warnings. The default is the handler's name, or else the pattern. */
  name?: string;
  /** The app that the listener belongs to, reported beside its name. */
  app?: string;
  /** Higher is reached first. The default is 0. */
  priority?: number;
  /** Aborting it unsubscribes. */
  signal?: AbortSignal;
  onError?: ErrorHook<Event>;
}

export interface PublishOptions {
  /** Returns at once while there is headroom, and otherwise runs inline. */
  background?: boolean;
  /** The partition key, for a transport that has partitions. It has no effect in process. */
  key?: string;
}

export interface ShutdownOptions {
  /** How long to drain before the rest is cancelled. The default is 30 s; null waits for all of it. */
  timeoutMs?: number | null;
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
    interceptor: withMethod('{ publish, handle }', 'publish', 'handle'),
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
  options: ListenerOptions<never>,
  moreRules: Record<string, Rule> = {},
): void {
  checkPipelineOptions(call, options, {
    name: aName,
    app: aName,
    priority: ['a finite number', Number.isFinite],
    signal: withMethod('an AbortSignal', 'addEventListener'),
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

export const publishRules: Rules<PublishOptions> = { background: aBoolean, key: aName };
