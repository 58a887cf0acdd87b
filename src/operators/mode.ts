import { pipe, type ObservableInput, type ObservedValueOf, type OperatorFunction } from 'rxjs';
import type { QueueOptions } from '../engine/slots/line.js';
import { aFunction, check, checkOptions } from '../support/check.js';
import { accept } from './steps/accept.js';
import { aMode, checkQueueOptions, mode as modeOfJobs, queueRules, type Mode } from './steps/mode.js';
import { operate } from './steps/operate.js';
import { runProject, work } from './steps/project.js';

export interface ModeOptions<T> extends QueueOptions {
  /** Gives each key its own mode. Keys compare as a Map's do. */
  key?: ((value: T) => unknown) | undefined;
  /** Called with each value that is suppressed, cancelled by a restart, or dropped from a full line. */
  onDrop?: ((value: T) => void) | undefined;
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

  return operate<T, ObservedValueOf<Input>>('mode', options, (scope) =>
    pipe(
      accept(scope, options, !scope.site),
      work(scope),
      modeOfJobs(scope, name, options),
      runProject(scope, project),
    ),
  );
}
