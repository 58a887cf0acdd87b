import type { ObservableInput, ObservedValueOf, OperatorFunction } from 'rxjs';
import {
  aMode,
  checkQueueOptions,
  overlap,
  queueRules,
  type Mode,
  type QueueOptions,
} from '../engine/lines.js';
import { keyOf, operate } from '../engine/operate.js';
import { Projection } from '../engine/projection.js';
import { aFunction, check, checkOptions } from '../support/check.js';

export interface ModeOptions<T> extends QueueOptions {
  /** Gives each key its own mode. Keys compare as a Map's do. */
  key?: (value: T) => unknown;
  /** Called with each value that is suppressed, cancelled by a restart, or dropped from a full line. */
  onDrop?: (value: T) => void;
}

/**
 * Runs `project` for each value, and decides what happens when runs would overlap.
 *
 * ```text
 * source     -a-b------|
 * parallel   ----A-B---|     like mergeMap
 * single     ----A-----|     like exhaustMap
 * restart    ------B---|     like switchMap
 * queued     ----A--B--|     like concatMap
 * ```
 *
 * Completion waits for all queued and running work. An error or an unsubscribe discards the queued
 * values, without calling `onDrop`, and unsubscribes from running Observables.
 *
 * @example
 * edits.pipe(mode('queued', save, { key: (edit) => edit.documentId }));
 */
export function mode<T, Input extends ObservableInput<unknown>>(
  name: Mode,
  project: (value: T, index: number) => Input,
  options: ModeOptions<T> = {},
): OperatorFunction<T, ObservedValueOf<Input>> {
  check('mode', 'name', name, aMode);
  check('mode', 'project', project, aFunction);
  checkOptions('mode', options, { key: aFunction, onDrop: aFunction, ...queueRules });
  checkQueueOptions('mode', name === 'queued', options);
  const { key, onDrop, maxQueued, overflow } = options;

  return operate('mode', onDrop, (scope) => {
    const projection = new Projection(scope, project);
    const enter = overlap<T>(name, { maxQueued, overflow }, (job) => projection.start(job));
    return { next: (value) => enter(projection.take(value, keyOf(scope, key, value))) };
  });
}
