import { useEffect, useInsertionEffect, useRef } from 'react';
import type {
  Bus,
  EventFor,
  Flow,
  Handler,
  HandlerContext,
  ListenerOptions,
  Pattern,
} from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';
import { checkListenerOptions } from '../../bus/options.js';
import { aHandler, check, isObject } from '../../support/check.js';

type AnyHandler = (value: unknown, ctx: HandlerContext) => unknown;
type AnyOptions = ListenerOptions<unknown>;

/** The same text for a pattern and options that make the same listener. Of a function, only its presence matters. */
function fingerprint(pattern: unknown, { signal: _signal, ...options }: AnyOptions): string {
  return JSON.stringify([pattern, options], (_name, value: unknown) =>
    typeof value === 'function' ? true : value,
  );
}

/** The options, with each function replaced by one that calls its counterpart in the latest options. */
function following<Options extends object>(latest: () => Options | undefined): Options {
  const entries = Object.entries(latest() ?? {}).map(([name, value]: [string, unknown]) => {
    const now = (): unknown => latest()?.[name as keyof Options];
    if (name === 'retry' && isObject(value)) return [name, following(now as () => object)];
    if (typeof value !== 'function') return [name, value];
    return [
      name,
      (...args: unknown[]): unknown =>
        (typeof now() === 'function' ? (now() as typeof value) : value)(...args),
    ];
  });
  return Object.fromEntries(entries) as Options;
}

/**
 * Listens for as long as the component is mounted. Unmounting also aborts the running handlers.
 *
 * The handler and the functions among the options are always those of the latest render, so they need no
 * `useCallback`. A change to the bus, the pattern, the flow or any other option replaces the listener, so make
 * a flow outside the component, or in `useMemo`.
 *
 * @example
 * useListener(bus, 'query', ({ data }, { signal }) => search(data, signal), { mode: 'restart' });
 */
export function useListener<Events, T, Event>(
  bus: Bus<Events>,
  flow: Flow<T, Events, Event>,
  handler: (value: T, ctx: HandlerContext<Events, Event>) => unknown,
  options?: ListenerOptions<T, Event>,
): void;
export function useListener<Events, P extends Pattern<Events>>(
  bus: Bus<Events>,
  pattern: P | readonly P[],
  handler: Handler<Events, P>,
  options?: ListenerOptions<EventFor<Events, P>>,
): void;
export function useListener(bus: object, source: unknown, handler: unknown, options: object = {}): void {
  check('useListener', 'handler', handler, aHandler);
  checkListenerOptions('useListener', options);
  const rendered = { handler: handler as AnyHandler, options: options as AnyOptions };
  const latest = useRef(rendered);
  // Before every other effect, so that one which publishes meets this render's closures.
  useInsertionEffect(() => {
    latest.current = rendered;
  });
  const flow = isObject(source) && 'listen' in source ? (source as unknown as Flow<unknown>) : undefined;

  useEffect(() => {
    const internals = internalsOf(bus);
    const { name = latest.current.handler.name || undefined, ...given } = following(
      () => latest.current.options,
    );
    const listen = flow ? flow.listen.bind(flow) : (bus as Bus).on.bind(bus, source as string);
    const subscription = (listen as Flow<unknown>['listen'])(
      (value, ctx) => latest.current.handler(value, ctx),
      { ...given, name } as never,
    );
    return () => internals.cancel(subscription);
  }, [bus, flow, fingerprint(!flow && source, rendered.options), rendered.options.signal]);
}
