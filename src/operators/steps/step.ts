import { noop, Observable, Subscription, type MonoTypeOperatorFunction, type Observer } from 'rxjs';
import type { Job } from '../../engine/job.js';
import type { Tally } from '../../engine/tally.js';

/**
 * An RxJS operator on jobs. It passes each job on, keeps it or settles it. It neither errors nor completes: a
 * failure is an outcome, and the scope knows when the last job has settled.
 */
export type Step<T> = MonoTypeOperatorFunction<Job<T>>;

export type Pass<T> = (job: Job<T>) => void;

/** A subscriber with nothing between it and its function, which RxJS takes as it is. */
class Taker<T> extends Subscription implements Observer<Job<T>> {
  readonly error = noop;
  readonly complete = noop;

  constructor(readonly next: Pass<T>) {
    super();
  }
}

/** Makes a step. `setup` runs for each subscription, and returns what the step does with a job. */
export function step<T>(
  tally: Tally | undefined,
  setup: (pass: Pass<T>, output: Subscription) => Pass<T>,
): Step<T> {
  return (source) =>
    new Observable((output) => {
      // oxlint-disable-next-line typescript/unbound-method -- a Taker's `next` is a plain function
      const take = setup(output instanceof Taker ? output.next : (job) => output.next(job), output);
      return source.subscribe(new Taker<T>(tally ? (job) => (job.enter(tally), take(job)) : take));
    });
}

/** Subscribes to some steps, and returns the function that gives them a job. */
export function open<T>(
  steps: (jobs: Observable<Job<T>>) => Observable<Job<T>>,
  until: Subscription,
): Pass<T> {
  let input: Observer<Job<T>> | undefined;
  until.add(steps(new Observable((first) => void (input = first))).subscribe(new Taker(noop)));
  return input!.next.bind(input);
}
