import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bus } from '../../bus/index.js';
import { CommandError } from '../errors.js';
import type { Display } from './display.js';
import type { Recording } from './recording.js';

/** What a module is tried on. */
export interface Stage {
  readonly bus: Bus;
  readonly recording: Recording;
  readonly display: Display;
  /** The time in the recording, which under `--speed` is not the bus's. */
  readonly recordedTime: () => number;
}

/** The module that is being tried: a function that takes the bus, or an App class. */
export interface Subject {
  start(stage: Stage): Promise<void>;
  /** The last event has been played. */
  endOfRecording?(): void;
  /** The bus has shut down. */
  stop?(): Promise<void>;
}

/** In real time, since the recording's clock stands still while a hook waits. */
const HOOK_TIMEOUT_MS = 30_000;

/** Rejects if the process runs out of things to wait for, where Node would exit without a word. */
export function unlessStuck<Result>(work: Result, message: string): Promise<Awaited<Result>> {
  const done = new AbortController();
  const stuck = once(process, 'beforeExit', { signal: done.signal }).then(() =>
    Promise.reject(new CommandError(message)),
  );
  return Promise.race([stuck, work]).finally(() => done.abort());
}

export function awaitHook(work: Promise<void>, hook: string): Promise<void> {
  const late = sleep(HOOK_TIMEOUT_MS, undefined, { ref: false }).then(() => {
    throw new CommandError(`${hook} did not return within ${HOOK_TIMEOUT_MS} ms`);
  });
  return unlessStuck(Promise.race([work, late]), `${hook} never returned`);
}
