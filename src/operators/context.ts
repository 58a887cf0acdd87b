import type { Run } from './run.js';
import { check, milliseconds } from '../support/check.js';

/** The second argument of a `listen` handler. Its members may be destructured. */
export interface ListenContext {
  /** Aborts when the delivery is cancelled or times out. */
  readonly signal: AbortSignal;
  /** Waits on the listener's scheduler. Rejects with the signal's reason if that aborts first. */
  readonly sleep: (ms: number) => Promise<void>;
}

/** Builds each member only when a handler asks for it. */
export class RunContext implements ListenContext {
  readonly #run: Run;

  constructor(run: Run) {
    this.#run = run;
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  get sleep(): ListenContext['sleep'] {
    return (ms) => sleep(this.#run, ms);
  }
}

export function sleep(run: Run, ms: number): Promise<void> {
  return new Promise((resolve, reject) => {
    check('ctx.sleep', 'ms', ms, milliseconds(0));
    const { signal } = run;
    signal.throwIfAborted();
    const wake = (): void => {
      run.sleeps--;
      timer.unsubscribe();
      signal.removeEventListener('abort', wake);
      if (signal.aborted) reject(signal.reason);
      else resolve();
    };
    run.sleeps++;
    signal.addEventListener('abort', wake);
    const timer = run.runner.scheduler.schedule(wake, ms);
    run.runner.sleeps.add(timer);
  });
}
