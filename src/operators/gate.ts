import { pipe, type ObservableInput, type ObservedValueOf, type OperatorFunction } from 'rxjs';
import { checkSemaphore, type Semaphore } from '../engine/slots/semaphore.js';
import { aFunction, check, checkOptions, wholeNumber } from '../support/check.js';
import { accept } from './steps/accept.js';
import { aBackpressure, admit, type Backpressure } from './steps/admit.js';
import { operate } from './steps/operate.js';
import { runProject, work } from './steps/project.js';

export interface GateOptions<T> {
  /** `block` (the default) waits for a slot. `drop_newest` drops a value that would have to wait. */
  backpressure?: Backpressure | undefined;
  /** Called with each value that `drop_newest` drops. */
  onDrop?: ((value: T) => void) | undefined;
  /** The most values that this subscription may have waiting. One more is a `BacklogFullError`. */
  maxWaiting?: number | undefined;
}

/**
 * Runs `project` for each value on a slot of `semaphore`, and merges the results.
 *
 * ```text
 * one slot      -a-b------c---|
 * block         ----A--B-----C|     like mergeMap(project, 1)
 * drop_newest   ----A--------C|     like exhaustMap(project)
 * ```
 *
 * Completion waits for all waiting and running work. An error or an unsubscribe discards the waiting
 * values and unsubscribes from running Observables. A promise keeps its slot until it settles.
 *
 * @example
 * urls.pipe(gate(createSemaphore(4), (url) => fetch(url)));
 */
export function gate<T, Input extends ObservableInput<unknown>>(
  semaphore: Semaphore,
  project: (value: T, index: number) => Input,
  options: GateOptions<T> = {},
): OperatorFunction<T, ObservedValueOf<Input>> {
  checkSemaphore('gate', semaphore);
  check('gate', 'project', project, aFunction);
  checkOptions('gate', options, {
    backpressure: aBackpressure,
    onDrop: aFunction,
    maxWaiting: wholeNumber(0),
  });
  const slots = { shared: semaphore };

  return operate<T, ObservedValueOf<Input>>('gate', options, (scope) =>
    pipe(
      accept(scope, {}),
      work(scope),
      admit(scope, options.backpressure, slots),
      runProject(scope, project, slots, options.maxWaiting),
    ),
  );
}
