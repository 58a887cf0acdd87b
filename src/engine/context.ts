import { check, milliseconds } from '../support/check.js';
import { onAbort } from '../support/on-abort.js';
import type { Attempt } from './attempt.js';
import type { Runner } from './runner.js';

/**
 * The second argument of a `listen` handler. Its members may be destructured. They are made when they are read,
 * so a spread does not copy them, and the compiler knows that of a class.
 */
export declare abstract class ListenContext {
  /** Which call of the handler this is for the delivery, from 1. */
  abstract readonly attempt: number;
  /** Aborts when the delivery is cancelled or times out. */
  abstract get signal(): AbortSignal;
  /** Waits on the listener's scheduler. Rejects with the signal's reason if that aborts first. */
  abstract get sleep(): (ms: number) => Promise<void>;
}

export function sleep(attempt: Attempt, runner: Runner, ms: number): Promise<void> {
  return new Promise((resolve, reject) => {
    check('ctx.sleep', 'ms', ms, milliseconds(0));
    const { signal } = attempt;
    if (signal.aborted) throw signal.reason;
    const wake = (): void => {
      attempt.sleeps--;
      timer.unsubscribe();
      withdraw();
      if (signal.aborted) reject(signal.reason);
      else resolve();
    };
    attempt.sleeps++;
    const withdraw = onAbort(signal, wake);
    const timer = runner.clock.scheduler.schedule(wake, ms);
    runner.sleeps.add(timer);
  });
}
