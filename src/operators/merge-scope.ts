import { from, type ObservableInput, type Subscriber } from 'rxjs';
import { Scope, type Job } from './job.js';
import { follow, isPromiseLike } from './operate.js';
import type { Outcome } from '../engine/outcome.js';
import type { FairSemaphore } from '../engine/semaphore.js';

interface Merging<T> {
  project(value: T, index: number): ObservableInput<unknown>;
  /** Set when jobs start by taking one of its slots. Each slot goes back when its work ends. */
  semaphore?: FairSemaphore;
  /** Called for a job that loses its turn, unless the whole subscription is ending. */
  onDrop?(value: T): void;
}

/** What `gate` and `mode` have in common: runs `project` for each job that starts, and merges the results. */
export class MergeScope<T> extends Scope<T> {
  /** Jobs whose work has begun and not ended. */
  running = 0;
  #index = 0;
  readonly #output: Subscriber<unknown>;
  readonly #merging: Merging<T>;

  constructor(output: Subscriber<unknown>, merging: Merging<T>) {
    super();
    this.#output = output;
    this.#merging = merging;
    output.add(() => this.close());
  }

  start(job: Job<T>): void {
    const output = this.#output;
    this.running++;
    try {
      const input = output.closed ? [] : this.#merging.project(job.value, this.#index++);
      if (isPromiseLike(input)) {
        // A promise cannot be stopped, so it keeps its slot until it settles, even once cancelled.
        input.then(
          (result) => {
            if (!job.outcome) output.next(result);
            this.#end(job);
          },
          (error: unknown) => this.#fail(job, error),
        );
      } else if (job.outcome) {
        this.#end(job);
      } else {
        follow(from(input), (subscription) => (job.work = subscription).add(() => this.#end(job)), {
          next: (result) => output.next(result),
          error: (error) => output.error(error),
        });
      }
    } catch (error) {
      this.#fail(job, error);
    }
  }

  settled(job: Job<T>, outcome: Outcome): void {
    try {
      if (outcome !== 'handled' && !this.closed) this.#merging.onDrop?.(job.value);
    } catch (error) {
      this.#output.error(error);
    }
  }

  #fail(job: Job<T>, error: unknown): void {
    if (!job.outcome) this.#output.error(error);
    this.#end(job);
  }

  #end(job: Job<T>): void {
    const { semaphore } = this.#merging;
    this.running--;
    semaphore?.release();
    job.settle('handled');
    semaphore?.wake();
  }
}
