import type { Caller } from '../../engine/slots/lending.js';
import { builtin } from '../../support/builtin.js';

/** An async context, kept so that work can run in it later. */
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
  readonly caller: Caller | undefined;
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

const asyncHooks = (): AsyncHooks | undefined => builtin('node:async_hooks');

export function captureScope(hooks = asyncHooks()): AsyncScope | undefined {
  return hooks && new hooks.AsyncResource('headgate');
}

/** One for all buses: on Node 20 and 22, each storage ever used adds to the cost of every promise. */
let sharedStorage: Storage | undefined;

/** The innermost handler, of any bus, that the calling code runs within, unless that has ended. */
export function anyCaller(): Caller | undefined {
  const caller = sharedStorage?.getStore()?.caller;
  return caller?.job && caller;
}

/** Knows which of a bus's handlers is running, through AsyncLocalStorage. Without that it knows of none. */
export class Ambient {
  readonly #hooks: AsyncHooks | undefined;
  readonly #storage: Storage | undefined;

  constructor(enabled: boolean) {
    this.#hooks = enabled ? asyncHooks() : undefined;
    this.#storage = this.#hooks && (sharedStorage ??= new this.#hooks.AsyncLocalStorage());
  }

  get isOn(): boolean {
    return !!this.#storage;
  }

  /** The handler that the calling code runs within, unless that has ended. */
  get caller(): Caller | undefined {
    let frame = this.#storage?.getStore();
    while (frame && frame.owner !== this) frame = frame.outer;
    return frame?.caller?.job && frame.caller;
  }

  /** The calling code was set going by a handler, which may have ended since. */
  get isInHandlersWake(): boolean {
    return !!this.#storage?.getStore()?.caller;
  }

  capture(): AsyncScope | undefined {
    return this.#hooks && captureScope(this.#hooks);
  }

  /** Calls `work` as the handler of `caller`, or as none: in `scope`, or else in the current async context. */
  enter<A extends Caller | undefined>(
    scope: AsyncScope | undefined,
    caller: A,
    work: (caller: A) => void,
  ): void {
    const storage = this.#storage;
    if (scope) scope.runInAsyncScope(this.enter.bind(this, undefined, caller, work as () => void), null);
    else if (storage)
      storage.run({ owner: this, caller, outer: this.#withoutOwn(storage.getStore()) }, work, caller);
    else work(caller);
  }

  #withoutOwn(frame: Frame | undefined): Frame | undefined {
    return frame && (frame.owner === this ? frame.outer : { ...frame, outer: this.#withoutOwn(frame.outer) });
  }
}
