type Watcher = [callbacks: Set<() => void>, callAll: () => void];

const watchers = /* @__PURE__ */ new WeakMap<AbortSignal, Watcher>();

/** The callbacks of signals that have aborted. One abort often causes the next, so they run in a loop. */
const due: Set<() => void>[] = [];

function call(callbacks: Set<() => void>): void {
  if (due.push(callbacks) > 1) return;
  try {
    for (const next of due) next.forEach((each) => each());
  } finally {
    due.length = 0;
  }
}

/** Made within `onAbort`, the closure would keep the first callback alive for as long as the signal. */
function newWatcher(): Watcher {
  const callbacks = new Set<() => void>();
  return [callbacks, () => call(callbacks)];
}

/**
 * Calls `callback` when the signal aborts, and returns the function that withdraws it. All callbacks
 * share one listener, because Node warns of an eleventh. It is a closure, since workerd does not pass the
 * signal as `this`.
 */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const [callbacks, callAll] = watchers.get(signal) ?? newWatcher();
  watchers.set(signal, [callbacks.add(callback), callAll]);
  if (callbacks.size === 1) signal.addEventListener('abort', callAll);
  return () => {
    if (callbacks.delete(callback) && callbacks.size === 0) signal.removeEventListener('abort', callAll);
  };
}
