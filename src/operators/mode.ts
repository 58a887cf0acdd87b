import type { ObservableInput, ObservedValueOf, OperatorFunction } from 'rxjs';
import { Job } from './job.js';
import { MergeScope } from './merge-scope.js';
import { operate } from './operate.js';
import { aMode, checkQueueOptions, overlap, queueRules, type Mode, type QueueOptions } from './overlap.js';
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
  checkQueueOptions('mode', name, options);
  const { key, onDrop } = options;

  return operate((output) => {
    const scope = new MergeScope(output, { project, onDrop });
    const enter = overlap<Job<T>>(name, options, (job) => job.start());
    return {
      next: (value) => enter(new Job(value, scope), key?.(value)),
      complete: () => scope.whenEmpty(() => output.complete()),
    };
  });
}
