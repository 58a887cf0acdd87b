/**
 * A promise that tells when it is awaited: when a fulfilment callback is attached to it, or to one derived
 * from it. `await` calls `then` on a subclass, which it does not on a plain promise.
 */
class WatchedPromise<T> extends Promise<T> {
  onAwaited: (() => void) | undefined;

  // oxlint-disable-next-line no-thenable
  override then<A = T, B = never>(
    onFulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    onRejected?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    const derived = super.then(onFulfilled, onRejected) as WatchedPromise<A | B>;
    if (typeof onFulfilled === 'function') this.onAwaited?.();
    else derived.onAwaited = this.onAwaited;
    return derived;
  }
}

/** Returns a promise that settles as `promise` does, and calls `onAwaited` when somebody awaits it. */
export function whenAwaited<T>(promise: Promise<T>, onAwaited: () => void): Promise<T> {
  const watched = new WatchedPromise<T>((resolve, reject) => void promise.then(resolve, reject));
  watched.onAwaited = onAwaited;
  return watched;
}
