import { builtin } from './builtin.js';

/** Lets timers and I/O run. Where it can, it uses no timer, so it works while the user's clock stands still. */
export function nextTurn(): Promise<void> {
  const scheduler = builtin<{ scheduler?: { yield(): Promise<void> } }>('node:timers/promises')?.scheduler;
  return (
    scheduler?.yield() ??
    new Promise((resolve) => {
      if (typeof MessageChannel === 'undefined') return void setTimeout(resolve);
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = (): void => resolve(port1.close());
      port2.postMessage(0);
    })
  );
}
