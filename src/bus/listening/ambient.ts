import type { Run } from '../../operators/run.js';
import type { BusEvent } from '../events.js';

/** A publisher's async context, kept so that its handlers can run in it later. */
export interface AsyncScope {
  runInAsyncScope<Args extends unknown[]>(
    work: (...args: Args) => unknown,
    self: null,
    ...args: Args
  ): unknown;
}

/** A handler that the current code runs within. `outer` leads to those of other buses, at most one each. */
interface Frame {
  readonly owner: Ambient;
  readonly run: Run | undefined;
  readonly outer: Frame | undefined;
}

interface Storage {
  getStore(): Frame | undefined;
  run<Args extends unknown[]>(frame: Frame, work: (...args: Args) => unknown, ...args: Args): unknown;
}

interface AsyncHooks {
  AsyncLocalStorage: new () => Storage;
  AsyncResource: new (type: string) => AsyncScope;
}

type Work<R> = (event: BusEvent, run: R) => unknown;

/** Knows which of a bus's handlers is running, through Node's AsyncLocalStorage. */
export interface Ambient {
  current(): Run | undefined;
  capture(): AsyncScope;
  /** Calls `work` as the handler `run` or as none, in its publisher's `scope` unless that is the current one. */
  enter<R extends Run | undefined>(
    scope: AsyncScope | undefined,
    run: R,
    work: Work<R>,
    event: BusEvent,
  ): unknown;
}

/** One for all buses: on Node 20 and 22, each storage ever used adds to the cost of every promise. */
let storage: Storage | undefined;

/** Returns nothing where there is no AsyncLocalStorage. It is looked up, not imported, for bundlers' sake. */
export function createAmbient(): Ambient | undefined {
  const { process } = globalThis as { process?: { getBuiltinModule?(id: string): unknown } };
  const hooks = process?.getBuiltinModule?.('node:async_hooks') as AsyncHooks | undefined;
  if (!hooks) return undefined;
  const store = (storage ??= new hooks.AsyncLocalStorage());

  const withoutOwn = (frame: Frame | undefined): Frame | undefined =>
    frame && (frame.owner === ambient ? frame.outer : { ...frame, outer: withoutOwn(frame.outer) });

  const runAs = <R extends Run | undefined>(run: R, work: Work<R>, event: BusEvent): unknown =>
    store.run({ owner: ambient, run, outer: withoutOwn(store.getStore()) }, work, event, run);

  const ambient: Ambient = {
    current() {
      let frame = store.getStore();
      while (frame && frame.owner !== ambient) frame = frame.outer;
      return frame?.run;
    },
    capture: () => new hooks.AsyncResource('headgate'),
    enter: (scope, run, work, event) =>
      scope ? scope.runInAsyncScope(runAs, null, run, work, event) : runAs(run, work, event),
  };
  return ambient;
}
