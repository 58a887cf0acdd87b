import { noop } from 'rxjs';
import type { Clock } from '../support/clock.js';
import { synchronous } from '../support/promise-like.js';
import { admits } from './backpressure.js';
import type { Executor } from './executor.js';
import { debouncer, throttler, type Holder } from './holding.js';
import { Job } from './job.js';
import type { Step } from './lines.js';
import type { PipelineOptions } from './pipeline-options.js';
import type { Ticket } from './ticket.js';
import { Windows } from './windows.js';

/** Where values go in, each with its ticket. */
export interface Inlet<T = unknown> {
  push(value: T, ticket: Ticket | undefined): void;
  complete(): void;
}

/** Whom a pipeline tells that it is ending by itself. */
export interface PipelineOwner {
  /** It takes no more values, because of `once` or because its source has completed. */
  inputEnded(): void;
  /** After that, every job has settled. */
  finished(): void;
}

/** The first half of a listener, which decides what becomes a job: `where -> admit -> once -> debounce | throttle`. */
export class Pipeline<T> implements Inlet<T> {
  /** Under `once`, it has had its value. */
  taken = false;
  readonly #executor: Executor<T>;
  readonly #options: PipelineOptions<T>;
  readonly #owner: PipelineOwner;
  readonly #next: Step<T>;
  readonly #debouncer: Holder<T> | undefined;
  #completed = false;
  #flushing = false;

  constructor(executor: Executor<T>, clock: Clock, owner: PipelineOwner, options: PipelineOptions<T>) {
    const { debounceMs, throttleMs } = options;
    this.#executor = executor;
    this.#options = options;
    this.#owner = owner;
    this.#next = executor.enter;
    if (debounceMs !== undefined)
      this.#next = (this.#debouncer = debouncer(debounceMs, clock, executor.enter)).push;
    // An idle listener must hold no timer.
    if (throttleMs !== undefined)
      this.#next = throttler(new Windows(throttleMs, clock, noop, () => false), false, executor.enter);
  }

  push(value: T, ticket: Ticket | undefined): void {
    const executor = this.#executor;
    const { where, key, backpressure, once } = this.#options;
    const isNew = !ticket?.redelivery;
    if (this.#completed || (this.taken && isNew && ticket?.durable)) return;
    if (executor.closed) return this.#cutOff(value, ticket);
    let valueKey: unknown;
    try {
      if (where && !synchronous('where', where(value))) return;
      valueKey = key && synchronous('key', key(value));
    } catch (error) {
      return new Job(value, undefined, ticket, executor).settle('failed', error);
    }
    // `where` or `key` may have ended the listener.
    if (executor.closed) return this.#cutOff(value, ticket);

    const job = new Job(value, valueKey, ticket, executor);
    if (isNew && !admits(backpressure, executor.shared, executor.reserved))
      return job.settle('backpressureDropped');
    // A value that the first one of `once` causes on its way.
    if (this.taken && isNew) return job.settle('cancelled');
    this.taken = !!once;
    this.#next(job);
    // Over a broker, `once` is completed when its value has been handled.
    if (once && !ticket?.durable) this.complete();
    else if (once || this.#flushing) this.flush();
  }

  complete(): void {
    if (this.#completed) return;
    this.#completed = true;
    this.#owner.inputEnded();
    this.flush();
    this.#executor.whenEmpty(() => this.#owner.finished());
  }

  /** Ends the debounce windows at once, and every later one. */
  flush(): void {
    this.#flushing = true;
    this.#debouncer?.flush();
  }

  /** A value that a stage held is a delivery already, and must not pass for one that was filtered out. */
  #cutOff(value: T, ticket: Ticket | undefined): void {
    if (ticket?.arriving === false) new Job(value, undefined, ticket, this.#executor).settle('cancelled');
  }
}
