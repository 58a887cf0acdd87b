import type { Attempt } from '../../engine/attempt.js';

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
  readonly attempt: Attempt | undefined;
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

/** Node's, where there is one. It is looked up, not imported, for bundlers' sake. */
function asyncHooks(): AsyncHooks | undefined {
  const { process } = globalThis as { process?: { getBuiltinModule?(id: string): unknown } };
  return process?.getBuiltinModule?.('node:async_hooks') as AsyncHooks | undefined;
}

export function captureScope(hooks = asyncHooks()): AsyncScope | undefined {
  return hooks && new hooks.AsyncResource('headgate');
}

/** One for all buses: on Node 20 and 22, each storage ever used adds to the cost of every promise. */
let sharedStorage: Storage | undefined;

/** Knows which of a bus's handlers is running, through AsyncLocalStorage. Without that it knows of none. */
export class Ambient {
  readonly #hooks: AsyncHooks | undefined;
  readonly #storage: Storage | undefined;

  constructor(enabled: boolean) {
    this.#hooks = enabled ? asyncHooks() : undefined;
    this.#storage = this.#hooks && (sharedStorage ??= new this.#hooks.AsyncLocalStorage());
  }

  /** The handler that the calling code runs within, unless that has ended. */
  get caller(): Attempt | undefined {
    let frame = this.#storage?.getStore();
    while (frame && frame.owner !== this) frame = frame.outer;
    return frame?.attempt?.job && frame.attempt;
  }

  capture(): AsyncScope | undefined {
    return this.#hooks && captureScope(this.#hooks);
  }

  /** Calls `work` as the handler of `attempt`, or as none: in `scope`, or else in the current async context. */
  enter<A extends Attempt | undefined>(
    scope: AsyncScope | undefined,
    attempt: A,
    work: (attempt: A) => void,
  ): void {
    const storage = this.#storage;
    if (scope) scope.runInAsyncScope(this.enter.bind(this, undefined, attempt, work as () => void), null);
    else if (storage)
      storage.run({ owner: this, attempt, outer: this.#withoutOwn(storage.getStore()) }, work, attempt);
    else work(attempt);
  }

  #withoutOwn(frame: Frame | undefined): Frame | undefined {
    return frame && (frame.owner === this ? frame.outer : { ...frame, outer: this.#withoutOwn(frame.outer) });
  }
}
