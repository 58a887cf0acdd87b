const watchers = /* @__PURE__ */ new WeakMap<
  AbortSignal,
  [callbacks: Set<() => void>, callAll: () => void]
>();

/**
 * Calls `callback` when the signal aborts, and returns the function that withdraws it. All callbacks
 * share one listener, because Node warns of an eleventh. It is a closure, since workerd does not pass the
 * signal as `this`.
 */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const [callbacks, callAll] = watchers.get(signal) ?? [
    new Set(),
    (): void => callbacks.forEach((each) => each()),
  ];
  watchers.set(signal, [callbacks.add(callback), callAll]);
  if (callbacks.size === 1) signal.addEventListener('abort', callAll);
  return () => {
    if (callbacks.delete(callback) && callbacks.size === 0) signal.removeEventListener('abort', callAll);
  };
}
