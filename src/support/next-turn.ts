/** How long a run of work may hold the thread before it waits for the next turn. */
export const MS_PER_TURN = 10;

/** Lets timers and I/O run. Where it can, it uses no timer, so it works while the user's clock stands still. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => {
    // Deno can deliver a message while other promises are still settling.
    if ('Deno' in globalThis) return void (globalThis.setImmediate ?? setTimeout)(resolve);
    if (typeof MessageChannel === 'undefined') return void setTimeout(resolve);
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = (): void => resolve(port1.close());
    port2.postMessage(0);
  });
}

/**
 * Runs a task before any timer can fire, and as late as the platform allows. Node's `nextTick` waits for
 * the whole microtask queue, so a long run of quick handlers pays for it once.
 */
export function atEndOfTurn(task: () => void): void {
  const { process } = globalThis as { process?: { nextTick?(task: () => void): void } };
  if (process?.nextTick) process.nextTick(task);
  else void Promise.resolve().then().then(task);
}
