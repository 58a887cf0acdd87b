import type { OperatorFunction, Subscription } from 'rxjs';
import { aFunction, check } from '../../support/check.js';
import type { AnyEvents, BusEvent, EventInput } from '../events.js';
import type { HandlerContext } from '../listening/context.js';
import type { AnyHandler, Operator } from '../listening/registration.js';
import { createStream, type StreamItem, type StreamOptions } from '../listening/stream.js';
import type { ListenerOptions, Narrowing } from '../options.js';
import { optionsOf, type Item } from '../publishing/item.js';

/** Any value. The first member only has the compiler keep a `topic` literal, so that an epic needs no `as const`. */
export type Output<Events> = EventInput<Events> | {} | null | undefined;

/** Whether an epic may publish `T`. Where the compiler has widened its topic to `string`, its data must fit some topic. */
export type Publishable<T, Events> =
  T extends EventInput<Events>
    ? true
    : T extends { topic: infer Name }
      ? string extends Name
        ? Omit<T, 'topic'> extends Untitled<EventInput<Events>>
          ? true
          : false
        : false
      : false;

export type Untitled<Input> = Input extends unknown ? Omit<Input, 'topic'> : never;

/**
 * A description of a listener's events and of the operators that they pass through. It is immutable, and
 * subscribes to nothing until `listen`, `publish` or `stream` ends it. `T` is what comes out of the pipe, and `Event`
 * what goes in.
 */
export interface Flow<T, Events = AnyEvents, Event = BusEvent> {
  pipe(): Flow<T, Events, Event>;
  pipe<A extends Output<Events>>(op1: OperatorFunction<T, A>): Flow<A, Events, Event>;
  // prettier-ignore
  pipe<A, B extends Output<Events>>(op1: OperatorFunction<T, A>, op2: OperatorFunction<A, B>): Flow<B, Events, Event>;
  // prettier-ignore
  pipe<A, B, C extends Output<Events>>(op1: OperatorFunction<T, A>, op2: OperatorFunction<A, B>, op3: OperatorFunction<B, C>): Flow<C, Events, Event>;
  // prettier-ignore
  pipe<A, B, C, D extends Output<Events>>(op1: OperatorFunction<T, A>, op2: OperatorFunction<A, B>, op3: OperatorFunction<B, C>, op4: OperatorFunction<C, D>): Flow<D, Events, Event>;
  // prettier-ignore
  pipe<A, B, C, D, E extends Output<Events>>(op1: OperatorFunction<T, A>, op2: OperatorFunction<A, B>, op3: OperatorFunction<B, C>, op4: OperatorFunction<C, D>, op5: OperatorFunction<D, E>): Flow<E, Events, Event>;
  // prettier-ignore
  pipe<A, B, C, D, E, F extends Output<Events>>(op1: OperatorFunction<T, A>, op2: OperatorFunction<A, B>, op3: OperatorFunction<B, C>, op4: OperatorFunction<C, D>, op5: OperatorFunction<D, E>, op6: OperatorFunction<E, F>): Flow<F, Events, Event>;
  // prettier-ignore
  pipe<A, B, C, D, E, F, G extends Output<Events>>(op1: OperatorFunction<T, A>, op2: OperatorFunction<A, B>, op3: OperatorFunction<B, C>, op4: OperatorFunction<C, D>, op5: OperatorFunction<D, E>, op6: OperatorFunction<E, F>, op7: OperatorFunction<F, G>): Flow<G, Events, Event>;
  // prettier-ignore
  pipe<A, B, C, D, E, F, G, H extends Output<Events>>(op1: OperatorFunction<T, A>, op2: OperatorFunction<A, B>, op3: OperatorFunction<B, C>, op4: OperatorFunction<C, D>, op5: OperatorFunction<D, E>, op6: OperatorFunction<E, F>, op7: OperatorFunction<F, G>, op8: OperatorFunction<G, H>): Flow<H, Events, Event>;
  // prettier-ignore
  pipe<A, B, C, D, E, F, G, H, I extends Output<Events>>(op1: OperatorFunction<T, A>, op2: OperatorFunction<A, B>, op3: OperatorFunction<B, C>, op4: OperatorFunction<C, D>, op5: OperatorFunction<D, E>, op6: OperatorFunction<E, F>, op7: OperatorFunction<F, G>, op8: OperatorFunction<G, H>, op9: OperatorFunction<H, I>): Flow<I, Events, Event>;
  // prettier-ignore
  pipe<A, B, C, D, E, F, G, H, I>(op1: OperatorFunction<T, A>, op2: OperatorFunction<A, B>, op3: OperatorFunction<B, C>, op4: OperatorFunction<C, D>, op5: OperatorFunction<D, E>, op6: OperatorFunction<E, F>, op7: OperatorFunction<F, G>, op8: OperatorFunction<G, H>, op9: OperatorFunction<H, I>, ...more: OperatorFunction<never, unknown>[]): Flow<unknown, Events, Event>;

  /** Adds a listener. Its options act after the pipe, so `where` and `key` get what comes out of it. */
  listen<Narrowed extends T = T>(
    handler: (
      value: NoInfer<[Narrowed] extends [never] ? T : Narrowed>,
      ctx: HandlerContext<Events, Event>,
    ) => unknown,
    options?: ListenerOptions<T, Event> & Narrowing<T, Narrowed>,
  ): Subscription;

  /** Adds a listener that publishes each `{ topic, data }`, as a handler would. */
  publish(
    this: false extends Publishable<T, Events>
      ? 'Each value must be { topic, data }, with data that fits its topic'
      : unknown,
    options?: ListenerOptions<T, Event>,
  ): Subscription;

  /** Adds a `queued` listener whose handler is the body of a `for await` loop. Each item has the pipe's `value`. */
  stream(
    options?: StreamOptions<T, Event>,
  ): AsyncIterableIterator<StreamItem<{ readonly value: T }, Events, Event>>;
}

/** Registers the listener that a flow describes. */
export type FlowEnd = (
  operators: readonly Operator[],
  handler: AnyHandler,
  options: ListenerOptions<unknown>,
  call: string,
) => Subscription;

export function createFlow(end: FlowEnd, operators: readonly Operator[] = []): Flow<unknown> {
  const flow = {
    pipe(...more: Operator[]): Flow<unknown> {
      for (const operator of more) check('pipe', 'each operator', operator, aFunction);
      return createFlow(end, [...operators, ...more]);
    },
    listen: (handler: AnyHandler, options = {}) => end(operators, handler, options, 'listen'),
    publish: (options = {}) =>
      end(
        operators,
        (item, ctx) => {
          const details = optionsOf('publish', 'each value of the flow', item as Item, ctx.events);
          return ctx.publish((item as Item).topic, (item as Item).data, details);
        },
        options,
        'publish',
      ),
    stream: (given = {}) =>
      createStream(
        (handler, options) => end(operators, handler, options, 'stream'),
        given,
        (value) => ({ value }),
      ),
  };
  return flow as Flow<unknown>;
}
