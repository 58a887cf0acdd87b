import { useEffect, useInsertionEffect, useRef } from 'react';
import type { Bus, Handler } from '../../bus/bus.js';
import { BusWarning } from '../../bus/errors.js';
import type { EventFor, Pattern } from '../../bus/events.js';
import { internalsOf } from '../../bus/internals.js';
import type { HandlerContext } from '../../bus/listening/context.js';
import type { Flow } from '../../bus/flow/flow.js';
import type { AnyHandler } from '../../bus/listening/registration.js';
import { checkListenerOptions, patternsFrom, type ListenerOptions } from '../../bus/options.js';
import { aHandler, check, withMethod } from '../../support/check.js';

type Source = string | readonly string[] | Flow<unknown>;
type Options = ListenerOptions<unknown>;

const [, hasListen] = /* @__PURE__ */ withMethod('a flow', 'listen');
const isFlow = (source: Source): source is Flow<unknown> => hasListen(source);

/** The same text for options that make the same listener. Of a function, only its presence matters. */
function fingerprint({ signal: _signal, ...options }: Options): string {
  return JSON.stringify(options, (_name, value: unknown) => (typeof value === 'function' ? true : value));
}

/** A copy of `given`, in which each function calls the one of the same name in `latest()`. */
function following<Given extends object>(given: Given, latest: () => Given | undefined): Given {
  const copy = { ...given };
  for (const name in given) {
    if (typeof given[name] !== 'function') continue;
    copy[name] = ((...args: unknown[]) => {
      const current = latest()?.[name];
      return ((typeof current === 'function' ? current : given[name]) as (...args: unknown[]) => unknown)(
        ...args,
      );
    }) as never;
  }
  return copy;
}

/** A flow that is made during the render replaces the listener each time, so a handler that sets state aborts itself. */
function useWarningOfUnstableFlow(bus: Bus, flow: Flow<unknown> | undefined): void {
  const seen = useRef({ flow, changesInARow: 0 });
  useEffect(() => {
    const changesInARow = flow === seen.current.flow ? 0 : seen.current.changesInARow + 1;
    seen.current = { flow, changesInARow };
    if (changesInARow !== 2) return;
    const message =
      'useListener gets a new flow at each render, which aborts its handlers. Make the flow in a module, or with useMemo';
    internalsOf(bus).warn(new BusWarning('unstable_flow', message));
  });
}

/**
 * Listens for as long as the component is mounted. Unmounting also aborts the running handlers.
 *
 * The handler and the functions among the options are always those of the latest render, so they need no
 * `useCallback`. A change to the bus, the pattern or any other option replaces the listener.
 *
 * @example
 * useListener(bus, 'query', ({ data }, { signal }) => search(data, signal), { mode: 'restart' });
 */
export function useListener<Events, P extends Pattern<Events>>(
  bus: Bus<Events>,
  pattern: P | readonly P[],
  handler: Handler<Events, P>,
  options?: ListenerOptions<EventFor<Events, P>>,
): void;
/**
 * Listens to a flow of `bus` for as long as the component is mounted. Another flow replaces the listener,
 * so make it in a module or with `useMemo`.
 *
 * @example
 * const prices = bus.from('price').pipe(throttle(100, { trailing: true }));
 * // In the component:
 * useListener(bus, prices, ({ data }) => setPrice(data));
 */
export function useListener<Events, T, Event>(
  bus: Bus<Events>,
  flow: Flow<T, Events, Event>,
  handler: (value: T, ctx: HandlerContext<Events, Event>) => unknown,
  options?: ListenerOptions<T, Event>,
): void;
export function useListener(...args: unknown[]): void {
  const [bus, source, handler, options = {}] = args as [Bus, Source, AnyHandler, Options?];
  check('useListener', 'handler', handler, aHandler);
  checkListenerOptions('useListener', options);
  const flow = isFlow(source) ? source : undefined;
  const patterns = isFlow(source) ? [] : patternsFrom('useListener', source);
  useWarningOfUnstableFlow(bus, flow);

  const latest = useRef({ handler, options });
  // Before every other effect, so that one which publishes meets this render's closures.
  useInsertionEffect(() => {
    latest.current = { handler, options };
  });

  useEffect(() => {
    const internals = internalsOf(bus);
    const given = latest.current.options;
    const subscription = (flow ?? bus.from(patterns)).listen(
      (value, ctx) => latest.current.handler(value, ctx),
      {
        ...following(given, () => latest.current.options),
        name: given.name ?? (latest.current.handler.name || undefined),
        retry: given.retry && following(given.retry, () => latest.current.options.retry),
      },
    );
    return () => internals.cancel(subscription);
  }, [bus, flow, JSON.stringify(patterns), fingerprint(options), options.signal]);
}
