/*
 * All that Headgate knows of the inside of RxJS 7.8.
 *
 * - An operator subscribes to each of its inputs with a Subscriber whose `destination` is the operator's own
 *   subscriber. It also `add`s each such Subscriber, and each timer, to that one.
 * - An operator that handles values, errors or completion replaces `_next`, `_error` or `_complete` on its
 *   Subscriber. One that cleans up after it sets `onFinalize`.
 * - Operators derive their Observable with `lift`, and call a subscriber's methods by name.
 *
 * Only the subscribers of a flow are touched, each by members of its own. No prototype or global is.
 */
import { Subscriber, Subscription, type Observer, type TeardownLogic } from 'rxjs';
import { MARK, type Mark } from '../../../engine/site.js';

export type AnySubscriber = Subscription & Observer<unknown>;

interface Inside {
  destination?: unknown;
  isStopped?: boolean;
  onFinalize?: unknown;
  _next?: unknown;
  _error?: unknown;
  _complete?: () => void;
}

/** What an operator does with one of its inputs. */
export interface Traits {
  readonly handlesValues: boolean;
  readonly handlesError: boolean;
  /** Only such an operator can have anything to flush, or any work to wait for. */
  readonly handlesCompletion: boolean;
  /** `debounceTime` and the buffers do so for their source, and `mergeMap` for each inner subscription. */
  readonly cleansUp: boolean;
}

export function traitsOf(subscriber: AnySubscriber): Traits {
  const own = subscriber as Inside;
  const base = (subscriber instanceof Subscriber ? Subscriber.prototype : own) as unknown as Inside;
  return {
    handlesValues: own._next !== base._next,
    handlesError: own._error !== base._error,
    handlesCompletion: own._complete !== base._complete,
    cleansUp: !!own.onFinalize,
  };
}

export const isSubscriber = (value: unknown): value is AnySubscriber =>
  value instanceof Subscription && 'next' in value;

/** The subscriber that it feeds. One that was made of plain callbacks, as `share` does, has none. */
export function destinationOf(subscriber: AnySubscriber): AnySubscriber | undefined {
  const { destination } = subscriber as Inside;
  return isSubscriber(destination) ? destination : undefined;
}

/** It takes no more notifications. */
export const isStopped = (subscriber: AnySubscriber): boolean =>
  subscriber.closed || !!(subscriber as Inside).isStopped;

/** A scheduler's timer, as against a plain teardown. */
export const isAction = (subscription: Subscription): boolean => 'schedule' in subscription;

/** Runs what the operator does on completion, without stopping its subscriber. It then tries to unsubscribe. */
export const rehearseCompletion = (subscriber: AnySubscriber): void => (subscriber as Inside)._complete?.();

/** The methods that a watched subscriber gets in place of its own, which `original` still gives. */
export interface Methods<M> {
  next(this: { [MARK]: M }, value: unknown): void;
  error(this: { [MARK]: M }, error: unknown): void;
  complete(this: { [MARK]: M }): void;
  unsubscribe(this: { [MARK]: M }): void;
  add(this: { [MARK]: M }, teardown: TeardownLogic): void;
}

export function watch<M extends Mark>(subscriber: AnySubscriber, mark: M, methods: Methods<M>): void {
  const watched = subscriber as unknown as Methods<M> & { [MARK]: M };
  watched[MARK] = mark;
  /* oxlint-disable typescript/unbound-method -- each is called on the subscriber that it is given to */
  watched.next = methods.next;
  watched.error = methods.error;
  watched.complete = methods.complete;
  watched.unsubscribe = methods.unsubscribe;
  watched.add = methods.add;
  /* oxlint-enable typescript/unbound-method */
}

/** Its methods as they were. Call them on the subscriber. */
export const originalOf = (subscriber: AnySubscriber): AnySubscriber =>
  Object.getPrototypeOf(subscriber) as AnySubscriber;
